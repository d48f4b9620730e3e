package io.gradring.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class EncryptedPipeTest {
  private static final Greeting OUTWARD = new Greeting(1, 0, 0);
  private static final long ARRAY = RawMemory.firstElement(new byte[0]);

  private final Secret secret = new Secret(true);
  private final Random random = new Random(1);

  /** Moves any number of the bytes that it could, and often none. */
  private final class Wire implements Pipe {
    final ByteArrayOutputStream sent = new ByteArrayOutputStream();
    private final byte[] incoming;
    private int position;

    Wire(byte[] incoming) {
      this.incoming = incoming;
    }

    @Override
    public long write(long address, long bytes) {
      byte[] taken = new byte[some(bytes)];
      RawMemory.copy(null, address, taken, ARRAY, taken.length);
      sent.writeBytes(taken);
      return taken.length;
    }

    @Override
    public long write(long first, long firstBytes, long second, long secondBytes) {
      throw new UnsupportedOperationException();
    }

    @Override
    public long read(long address, long bytes) throws IOException {
      if (position == incoming.length) {
        throw new IOException("closed");
      }
      int count = some(Math.min(bytes, incoming.length - position));
      RawMemory.copy(incoming, ARRAY + position, null, address, count);
      position += count;
      return count;
    }

    @Override
    public boolean isConnected() {
      return true;
    }

    @Override
    public void prepareSleep() {}

    @Override
    public void close() {}
  }

  @Test
  void whatWasReportedAsWrittenArrivesWholeHoweverItIsCut() throws IOException {
    for (int length : new int[] {1, 24, 16_384, 16_385, 700_000}) {
      byte[] message = new byte[length];
      random.nextBytes(message);
      assertThat(receive(send(message), length, OUTWARD.answer(), secret)).isEqualTo(message);
    }
  }

  @Test
  void showsNothingAndNeverTheSameTwice() throws IOException {
    byte[] message = "gradient".repeat(100).getBytes(StandardCharsets.US_ASCII);
    assertThat(new String(send(message), StandardCharsets.ISO_8859_1)).doesNotContain("gradient");
    assertThat(Arrays.copyOfRange(send(message), 20, 40))
        .isNotEqualTo(Arrays.copyOfRange(send(message), 20, 40));
  }

  @Test
  void noticesAnyChangedByteAndAStreamOfAnotherLinkOrRun() throws IOException {
    byte[] stream = send(new byte[30]);
    for (int at = 0; at < stream.length; at++) {
      byte[] changed = stream.clone();
      changed[at] ^= 1;
      assertThatIOException().isThrownBy(() -> receive(changed, 30, OUTWARD.answer(), secret));
    }
    for (Greeting other : new Greeting[] {OUTWARD, new Greeting(0, 1, 1), new Greeting(0, 2, 0)}) {
      assertThatIOException()
          .isThrownBy(() -> receive(stream, 30, other, secret))
          .withMessageContaining("changed on the way");
    }
    assertThatIOException()
        .isThrownBy(() -> receive(stream, 30, OUTWARD.answer(), new Secret(true)));
  }

  private byte[] send(byte[] message) throws IOException {
    Wire wire = new Wire(new byte[0]);
    try (NativeBuffer buffer = new NativeBuffer(message.length);
        Pipe pipe = new EncryptedPipe(wire, secret, OUTWARD)) {
      RawMemory.copy(message, ARRAY, null, buffer.address(), message.length);
      for (long done = 0; done < message.length; ) {
        int first = some(Math.min(24, message.length - done));
        long at = buffer.address() + done;
        done += pipe.write(at, first, at + first, some(message.length - done - first));
      }
    }
    return wire.sent.toByteArray();
  }

  private byte[] receive(byte[] stream, int length, Greeting own, Secret known) throws IOException {
    byte[] message = new byte[length];
    try (NativeBuffer buffer = new NativeBuffer(length);
        Pipe pipe = new EncryptedPipe(new Wire(stream), known, own)) {
      for (long done = 0; done < length; ) {
        done += pipe.read(buffer.address() + done, some(length - done));
      }
      RawMemory.copy(null, buffer.address(), message, ARRAY, length);
    }
    return message;
  }

  private int some(long most) {
    return random.nextBoolean() ? (int) most : random.nextInt((int) most + 1);
  }
}
