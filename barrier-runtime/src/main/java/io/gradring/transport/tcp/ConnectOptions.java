package io.gradring.transport.tcp;

import io.gradring.failure.Timeout;
import java.net.InetAddress;

/**
 * Where the ranks of a JVM listen, and whom they let in.
 *
 * @param firstPort with {@code lastPort}, the range to listen in; 0 for any free port
 */
public record ConnectOptions(
    Secret secret, InetAddress address, int firstPort, int lastPort, Timeout timeout) {}
