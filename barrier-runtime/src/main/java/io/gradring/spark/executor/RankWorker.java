package io.gradring.spark.executor;

import io.gradring.comm.InternalCommunicator;
import java.io.Serializable;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** What each rank runs: a user's worker, or one of Gradring's own, which needs more of the rank. */
@FunctionalInterface
public interface RankWorker<T, R extends @Nullable Object> extends Serializable {
  R run(InternalCommunicator communicator, Iterator<T> rows) throws Exception;
}
