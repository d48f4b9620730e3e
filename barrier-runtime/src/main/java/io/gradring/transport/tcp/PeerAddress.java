package io.gradring.transport.tcp;

/**
 * How to reach a rank.
 *
 * @param jvmToken a random number that the ranks of one JVM have in common. It is also the first
 *     word of their shared memory, which shows that a peer opened the right file
 * @param memoryFile the descriptor of that memory in {@code process}, or -1
 * @param memoryOffset where the rank's own part of it begins
 */
public record PeerAddress(
    String hostName,
    String hostIdentity,
    String address,
    int port,
    long process,
    long jvmToken,
    int memoryFile,
    long memoryOffset) {
  public String describe(int rank) {
    return "rank " + rank + " on " + hostName + " (" + address + ":" + port + ")";
  }
}
