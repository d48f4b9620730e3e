package io.gradring.host;

import io.gradring.core.Call;
import org.jspecify.annotations.Nullable;

/** The collectives for one layout of ranks, within a call that has begun. */
interface Algorithms {
  void allReduce(Call call, @Nullable Object array, long values);

  void broadcast(Call call, @Nullable Object array, long values);

  void reduce(Call call, long values);

  /** This rank's part is already in its place. */
  void allGather(Call call, long whole);

  void reduceScatter(Call call, long whole, long part);

  void allToAll(Call call, long send, long receive);
}
