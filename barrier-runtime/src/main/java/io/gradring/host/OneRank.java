package io.gradring.host;

import io.gradring.bridge.RawMemory;
import io.gradring.core.Call;
import org.jspecify.annotations.Nullable;

/** A group of one, whose values are their own reduction. */
final class OneRank implements Algorithms {
  @Override
  public void allReduce(Call call, @Nullable Object array, long values) {}

  @Override
  public void broadcast(Call call, @Nullable Object array, long values) {}

  @Override
  public void reduce(Call call, long values) {}

  @Override
  public void allGather(Call call, long whole) {}

  @Override
  public void reduceScatter(Call call, long whole, long part) {
    RawMemory.copy(whole, part, call.bytes());
  }

  @Override
  public void allToAll(Call call, long send, long receive) {
    RawMemory.copy(send, receive, call.bytes());
  }
}
