package io.gradring.transport;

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

  /** Sends and receives at once, until both are done. A side with no bytes names any peer. */
  default void exchange(
      int to, long send, long sendBytes, int from, long receive, long receiveBytes) {
    long sent = 0;
    long received = 0;
    while (sent < sendBytes || received < receiveBytes) {
      long before = sent + received;
      sent += sent < sendBytes ? send(to, 0, send + sent, sendBytes - sent) : 0;
      received +=
          received < receiveBytes
              ? receive(from, 0, receive + received, receiveBytes - received)
              : 0;
      pace(sent + received > before, received < receiveBytes ? from : to);
    }
  }
}
