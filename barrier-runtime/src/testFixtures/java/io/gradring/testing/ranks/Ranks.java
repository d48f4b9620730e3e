package io.gradring.testing.ranks;

import io.gradring.comm.InternalCommunicator;
import java.io.Serializable;
import java.util.List;

/** Some way to run a job on several ranks. A failed run throws a GradringException. */
public interface Ranks {
  interface Job<R> extends Serializable {
    R run(InternalCommunicator communicator) throws Exception;
  }

  interface Check extends Serializable {
    void run(InternalCommunicator communicator) throws Exception;
  }

  <R> List<R> run(int size, Job<R> job);

  default void check(int size, Check check) {
    run(
        size,
        communicator -> {
          check.run(communicator);
          return true;
        });
  }
}
