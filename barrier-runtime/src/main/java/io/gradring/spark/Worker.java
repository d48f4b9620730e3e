package io.gradring.spark;

import io.gradring.Communicator;
import java.io.Serializable;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * What each rank runs. It runs again from its start if an executor is lost, but never after an
 * exception of its own.
 *
 * @param <T> the type of the input's rows
 * @param <R> the type of a rank's result
 */
@FunctionalInterface
public interface Worker<T, R extends @Nullable Object> extends Serializable {
  /** The communicator and its tensors end when this returns. */
  R run(Communicator communicator, Iterator<T> rows) throws Exception;
}
