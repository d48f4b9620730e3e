package io.gradring.transport.tcp;

/**
 * How to reach a rank.
 *
 * @param memoryFile the descriptor of the rank's shared memory in {@code process}, or -1
 * @param memoryToken the first word of that memory, which shows that a peer opened the right file
 */
public record PeerAddress(
    String hostName,
    String hostIdentity,
    String address,
    int port,
    long process,
    int memoryFile,
    long memoryToken) {}
