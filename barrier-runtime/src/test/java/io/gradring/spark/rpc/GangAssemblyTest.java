package io.gradring.spark.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class GangAssemblyTest {
  private final GangAssembly gang = new GangAssembly(2);
  private final List<String> answers = new ArrayList<>();

  @Test
  void grantsNoRankUntilAllHaveComeAndNeverToACopy() {
    claim(0, 10);
    claim(0, 11);
    assertThat(answers).isEmpty();
    gang.renew();
    assertThat(answers).containsExactly("10 false", "11 false");

    answers.clear();
    claim(0, 11);
    claim(1, 12);
    claim(0, 10);
    claim(1, 13);
    assertThat(answers).containsExactly("12 true", "10 true");
    gang.onTaskFailed(11, "a copy");
    assertThat(gang.failure()).isEmpty();
    gang.onTaskFailed(12, "the first");
    gang.onTaskFailed(10, "the second");
    assertThat(gang.failure()).contains("the first");
  }

  @Test
  void anEarlyReleaseCountsOnlyTheTasksThatHadCome() {
    claim(1, 10);
    gang.release();
    claim(0, 11);
    assertThat(answers).containsExactly("10 true", "11 true");
    assertThat(gang.arrived()).isOne();
  }

  @Test
  void aLostExecutorCountsWhileItsTaskHadYetToClaimARank() {
    claim(0, 10);
    gang.onExecutorLost(5, 0, "a copy");
    gang.onExecutorLost(5, 2, "an empty task");
    gang.onExecutorLost(4, 1, "another stage");
    assertThat(gang.lossBeforeClaim(5)).isEmpty();

    gang.onExecutorLost(5, 1, "rank 1");
    claim(1, 11);
    assertThat(gang.lossBeforeClaim(5)).contains("rank 1");
  }

  private void claim(int rank, long task) {
    gang.claim(rank, task, granted -> answers.add(task + " " + granted));
  }
}
