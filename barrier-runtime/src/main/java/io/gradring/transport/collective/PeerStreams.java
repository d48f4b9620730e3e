package io.gradring.transport.collective;

/**
 * Byte streams to a group's other ranks, for the current call: all that an algorithm knows of the
 * network. Sends and receives never wait, so one thread keeps several going.
 */
public interface PeerStreams {
  int rank();

  int size();

  /** How many independent streams join the two ranks. */
  int lanes(int first, int second);

  /** Returns how many of the bytes were taken. */
  long send(int peer, int lane, long address, long bytes);

  /** Returns how many bytes came. */
  long receive(int peer, int lane, long address, long bytes);

  /** Ends a pass of a polling loop, and gives way for a moment if nothing moved. */
  void pace(boolean progressed, int awaitedPeer);
}
