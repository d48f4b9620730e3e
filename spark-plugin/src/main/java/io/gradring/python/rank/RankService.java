package io.gradring.python.rank;

import java.io.Closeable;
import java.io.IOException;

/** Work that a rank's Python process asks of the JVM. It runs on the task's thread. */
public interface RankService extends Closeable {

  /** Python gets an {@link IllegalArgumentException} as a ValueError, others as a GradringError. */
  byte[] serve(byte[] request) throws Exception;

  /** Runs once the Python function has returned, before the rank tells its peers so. */
  default void beforeFinish() {}

  @Override
  default void close() throws IOException {}
}
