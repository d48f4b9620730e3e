package io.gradring.transport.link;

import java.io.IOException;

/**
 * A two-way stream of bytes to one peer. Nothing here waits: each method moves what it can, and
 * returns how much that was. Bytes that a write did not take must be the next ones offered. An
 * {@link IOException} means that the peer has gone.
 */
public interface Pipe extends AutoCloseable {
  long write(long address, long bytes) throws IOException;

  /** Writes two ranges, one after the other. */
  long write(long first, long firstBytes, long second, long secondBytes) throws IOException;

  long read(long address, long bytes) throws IOException;

  /** Whether bytes can move yet. It fails if they never will. */
  boolean isConnected();

  /** Asks that the rank's next sleep end when what this pipe last could not do becomes possible. */
  void prepareSleep() throws IOException;

  @Override
  void close();
}
