package io.gradring.transport.tcp;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The proofs that the two ends of a new socket exchange. The caller speaks first, and the listener
 * answers only a valid proof.
 *
 * <pre>
 *   greeting   from (4 bytes) | to (4) | lane (4) | HMAC-SHA256 of those (32)
 * </pre>
 *
 * <p>A request to be dialled has the lane's complement, so that neither it nor its answer can pass
 * for a greeting that opens a link.
 */
final class ConnectionHandshake {
  record Greeting(int from, int to, int lane) {
    private static final int FIELD_BYTES = 3 * Integer.BYTES;
    static final int BYTES = FIELD_BYTES + Secret.PROOF_BYTES;

    /** Returns null unless the bytes prove the secret. */
    static @Nullable Greeting verified(byte[] bytes, Secret secret) {
      byte[] fields = Arrays.copyOf(bytes, FIELD_BYTES);
      ByteBuffer words = ByteBuffer.wrap(fields);
      return secret.verify(fields, Arrays.copyOfRange(bytes, FIELD_BYTES, BYTES))
          ? new Greeting(words.getInt(), words.getInt(), words.getInt())
          : null;
    }

    ByteBuffer signed(Secret secret) {
      byte[] fields = ByteBuffer.allocate(FIELD_BYTES).putInt(from).putInt(to).putInt(lane).array();
      return ByteBuffer.allocate(BYTES).put(fields).put(secret.prove(fields)).flip();
    }

    Greeting answer() {
      return new Greeting(to, from, lane);
    }

    Greeting asRequest() {
      return new Greeting(from, to, ~lane);
    }

    boolean isRequest() {
      return lane < 0;
    }
  }

  final SocketChannel channel;
  private final Secret secret;
  private final ByteBuffer inbound = ByteBuffer.allocate(Greeting.BYTES);

  ConnectionHandshake(SocketChannel channel, Secret secret) {
    this.channel = channel;
    this.secret = secret;
  }

  void send(Greeting greeting) throws IOException {
    // A new socket's buffer is empty, so it takes these few bytes at once.
    if (channel.write(greeting.signed(secret)) != Greeting.BYTES) {
      throw new IOException("the socket did not take a greeting");
    }
  }

  /** Returns the other end's greeting, or null while it is incomplete. */
  @Nullable Greeting receive() throws IOException {
    if (channel.read(inbound) < 0) {
      throw new IOException("the other end closed the connection");
    }
    if (inbound.hasRemaining()) {
      return null;
    }
    Greeting greeting = Greeting.verified(inbound.array(), secret);
    if (greeting == null) {
      throw new IOException("the other end does not know this run's secret");
    }
    return greeting;
  }
}
