package io.gradring.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.Progress;
import io.gradring.bridge.NativeLibrary;
import io.gradring.core.Call;
import io.gradring.core.Collective;
import io.gradring.core.Health;
import io.gradring.core.Limit;
import io.gradring.core.RankFailure;
import io.gradring.core.Records;
import io.gradring.core.Supervisor;
import io.gradring.transport.Handshake.Greeting;
import io.gradring.transport.MeshOptions.Transport;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * A real rank 0, whose peer is this test with a bare socket. The module's tests have a small heap.
 */
class WireTest {
  private static final Limit LIMIT = new Limit(Duration.ofSeconds(20), "the test's limit");
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final Secret secret = new Secret();
  private final List<Socket> sockets = new ArrayList<>();
  private final Random random = new Random(1);
  private Transport transport = Transport.TCP;

  @AfterEach
  void closeSockets() throws IOException {
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  @Test
  void straySilentAndUnprovenCallersGetNothingAndStopNobody() throws IOException {
    CompletableFuture<Integer> port = new CompletableFuture<>();
    CompletableFuture<Void> rank = startRank(port, mesh -> {});
    byte[] valid = new Greeting(1, 0, 0).signed(secret).array();
    List<Socket> refused = new ArrayList<>();
    for (int length = 0; length < valid.length; length++) {
      call(port.join(), Arrays.copyOf(valid, length));
      byte[] damaged = valid.clone();
      damaged[length] ^= (byte) (1 << random.nextInt(8));
      refused.add(call(port.join(), damaged));
    }
    refused.add(call(port.join(), new Greeting(1, 0, 0).signed(new Secret()).array()));
    for (Socket socket : refused) {
      assertThat(socket.getInputStream().read()).isEqualTo(-1);
    }

    byte[] answer = call(port.join(), valid).getInputStream().readNBytes(Greeting.BYTES);
    assertThat(Greeting.verified(answer, secret)).isEqualTo(new Greeting(0, 1, 0));
    rank.join();
    assertThatThrownBy(() -> call(port.join(), valid))
        .as("the listener is gone")
        .isInstanceOf(IOException.class);
  }

  @Test
  void refusesEveryTruncatedOrDamagedSignatureAndLength() throws IOException {
    Call call = new Call().set(Collective.ALL_GATHER_OBJECT).at(0, 1);
    byte[] valid =
        ByteBuffer.allocate(36)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(call.position())
            .putLong(call.shape())
            .putLong(call.count())
            .putLong(4)
            .putInt(0x04030201)
            .array();
    Consumer<Mesh> gather =
        mesh ->
            assertThat(mesh.world().allGatherBytes(call, new byte[0]).get(1))
                .containsExactly(1, 2, 3, 4);
    feed(valid, gather).join();

    for (int length = 0; length < valid.length; length++) {
      assertThatThrownBy(feed(Arrays.copyOf(valid, length), gather)::join)
          .cause()
          .isInstanceOf(RankFailure.class)
          .hasMessageContaining("lost rank 1");
    }
    for (int at = 0; at < 32; at++) {
      for (int flip : new int[] {0x80, 8 + random.nextInt(248), 0x03}) {
        byte[] damaged = valid.clone();
        damaged[at] ^= (byte) flip;
        assertThatThrownBy(feed(damaged, gather)::join)
            .cause()
            .isInstanceOf(RankFailure.class)
            .hasMessageFindingMatch("damaged|calls differ|lost rank 1");
      }
    }
  }

  @Test
  void usesTcpWithAPeerWhoseMemoryIsNotWhatItsCardSays() throws IOException {
    assumeTrue(NativeLibrary.isLoaded(), "needs the native bridge");
    transport = Transport.AUTO;
    feed(
            new byte[0],
            mesh ->
                assertThat(mesh.describe())
                    .startsWith("TCP (no shared memory")
                    .contains("is not the peer"))
        .join();
  }

  private CompletableFuture<Void> feed(byte[] bytes, Consumer<Mesh> reader) throws IOException {
    CompletableFuture<Integer> port = new CompletableFuture<>();
    CompletableFuture<Void> rank = startRank(port, reader);
    Socket socket = call(port.join(), new Greeting(1, 0, 0).signed(secret).array());
    socket.getOutputStream().write(bytes);
    socket.shutdownOutput();
    return rank;
  }

  /** In the rendezvous, rank 1 says what rank 0 said, but for its memory's token. */
  private CompletableFuture<Void> startRank(CompletableFuture<Integer> port, Consumer<Mesh> work) {
    MeshOptions options =
        new MeshOptions(
            2, secret, "host", "host", LOOPBACK, 0, 0, transport, 1, 1024, LIMIT, LIMIT);
    return CompletableFuture.runAsync(
        () -> {
          try (Mesh mesh =
              Mesh.join(
                  options,
                  new Health(0, new Unwatched()),
                  mine -> {
                    if (port.isDone()) {
                      return List.of(mine, mine);
                    }
                    Card card = Records.decode(mine, Card.class);
                    port.complete(card.port());
                    return List.of(
                        mine,
                        Records.encode(
                            new Card(
                                "host",
                                "host",
                                card.address(),
                                0,
                                card.process(),
                                card.memoryFile(),
                                card.memoryToken() + 1)));
                  })) {
            work.accept(mesh);
          }
        });
  }

  private Socket call(int port, byte[] greeting) throws IOException {
    Socket socket = new Socket(LOOPBACK, port);
    sockets.add(socket);
    socket.setSoTimeout(20_000);
    socket.getOutputStream().write(greeting);
    return socket;
  }

  private static final class Unwatched implements Supervisor {
    @Override
    public boolean isCancelled() {
      return false;
    }

    @Override
    public void stalled(String operation, long waitedNanos) {}

    @Override
    public void report(Progress progress) {}

    @Override
    public Map<String, String> fileSystemSettings() {
      return Map.of();
    }

    @Override
    public void failed(RankFailure failure) {}
  }
}
