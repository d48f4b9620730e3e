package io.gradring.testing.ranks;

import io.gradring.Progress;
import io.gradring.failure.RankFailure;
import io.gradring.failure.Supervisor;
import java.util.Map;

/** For a rank that no driver watches. */
public class Unsupervised implements Supervisor {
  @Override
  public boolean isCancelled() {
    return false;
  }

  @Override
  public void stalled(String operation, long waitedNanos) {}

  @Override
  public void report(Progress progress) {}

  @Override
  public Map<String, String> fileSystemSettings() {
    return Map.of();
  }

  @Override
  public void failed(RankFailure failure) {}

  @Override
  public void awaitReport() {}
}
