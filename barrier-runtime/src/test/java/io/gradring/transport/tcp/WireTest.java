package io.gradring.transport.tcp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.bridge.NativeLibrary;
import io.gradring.codec.RecordCodec;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.ranks.Unsupervised;
import io.gradring.transport.RankTransport;
import io.gradring.transport.mesh.LocalProcess;
import io.gradring.transport.mesh.MeshOptions;
import io.gradring.transport.mesh.MeshOptions.Transport;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * A real rank 0, whose peer is this test with a bare socket. The module's tests have a small heap.
 */
@Tag("small-heap")
class WireTest {
  private static final Timeout LIMIT = new Timeout(Duration.ofSeconds(20), "the test's limit");
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final Secret secret = new Secret(false);
  private final List<Socket> sockets = new ArrayList<>();
  private final Random random = new Random(1);
  private Transport transport = Transport.TCP;

  /** Where rank 1 is said to listen. It never answers. */
  private ServerSocket silent;

  @BeforeEach
  void listen() throws IOException {
    silent = new ServerSocket(0, 1024, LOOPBACK);
  }

  @AfterEach
  void closeSockets() throws IOException {
    silent.close();
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  @Test
  void straySilentAndUnprovenCallersGetNothingAndStopNobody() throws IOException {
    CompletableFuture<Integer> port = new CompletableFuture<>();
    CompletableFuture<Void> rank = startRank(port, joined -> {});
    byte[] valid = new Greeting(1, 0, 0).signed(secret).array();
    List<Socket> refused = new ArrayList<>();
    for (int length = 0; length < valid.length; length++) {
      call(port.join(), Arrays.copyOf(valid, length));
      byte[] damaged = valid.clone();
      damaged[length] ^= (byte) (1 << random.nextInt(8));
      refused.add(call(port.join(), damaged));
    }
    refused.add(call(port.join(), new Greeting(1, 0, 0).signed(new Secret(false)).array()));
    for (Socket socket : refused) {
      assertThat(socket.getInputStream().read()).isEqualTo(-1);
    }

    byte[] answer = call(port.join(), valid).getInputStream().readNBytes(valid.length);
    assertThat(Greeting.verified(answer, secret)).isEqualTo(new Greeting(0, 1, 0));
    rank.join();
    assertThatThrownBy(() -> call(port.join(), valid))
        .as("the listener is gone")
        .isInstanceOf(IOException.class);
  }

  @Test
  void theOpenListenerRefusesReplaysAndOutlastsAFloodOfSilentCallers() throws IOException {
    CompletableFuture<Integer> port = new CompletableFuture<>();
    CompletableFuture<Void> done = new CompletableFuture<>();
    CompletableFuture<Void> rank = startRank(port, joined -> done.join());
    Socket oldest = call(port.join(), new byte[0]);
    for (int i = 0; i < 600; i++) {
      call(port.join(), new byte[0]);
    }
    assertThat(oldest.getInputStream().read()).as("it holds only so many").isEqualTo(-1);
    byte[] valid = new Greeting(1, 0, 0).signed(secret).array();
    assertThat(call(port.join(), valid).getInputStream().readNBytes(valid.length))
        .hasSameSizeAs(valid);

    for (Greeting greeting :
        List.of(
            new Greeting(1, 0, 0),
            new Greeting(0, 1, 0),
            new Greeting(1, 0, 0).asRequest(),
            new Greeting(1, 0, 3),
            new Greeting(2, 0, 0))) {
      assertThat(call(port.join(), greeting.signed(secret).array()).getInputStream().read())
          .as("%s", greeting)
          .isEqualTo(-1);
    }
    done.complete(null);
    rank.join();
  }

  @Test
  void refusesEveryTruncatedOrDamagedSignatureAndLength() throws IOException {
    CallSignature call = new CallSignature().set(Collective.ALL_GATHER_OBJECT).at(0, 1);
    // As long as the first pass holds, so that a longer length waits for more.
    byte[] object = new byte[60];
    random.nextBytes(object);
    byte[] valid =
        ByteBuffer.allocate(88)
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(call.position())
            .putLong(call.shape())
            .putLong(call.count())
            .putInt(object.length)
            .put(object)
            .array();
    Consumer<RankTransport> gather =
        joined ->
            assertThat(joined.world().allGatherBytes(call, new byte[0]).get(1)).isEqualTo(object);
    feed(valid, gather).join();

    for (int length = 0; length < valid.length; length++) {
      assertThatThrownBy(feed(Arrays.copyOf(valid, length), gather)::join)
          .cause()
          .isInstanceOf(RankFailure.class)
          .hasMessageContaining("lost rank 1");
    }
    for (int at = 0; at < 28; at++) {
      for (int flip : new int[] {0x80, 0x40 | random.nextInt(256), 0x03}) {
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
  void usesTcpWithAPeerWhoseMemoryIsNotWhatItsAddressSays() throws IOException {
    assumeTrue(NativeLibrary.isLoaded(), "needs the native bridge");
    transport = Transport.AUTO;
    feed(
            new byte[0],
            joined ->
                assertThat(joined.describe())
                    .startsWith("TCP (no shared memory")
                    .contains("is not the peer"))
        .join();
  }

  private CompletableFuture<Void> feed(byte[] bytes, Consumer<RankTransport> reader)
      throws IOException {
    CompletableFuture<Integer> port = new CompletableFuture<>();
    CompletableFuture<Void> rank = startRank(port, reader);
    Socket socket = call(port.join(), new Greeting(1, 0, 0).signed(secret).array());
    socket.getOutputStream().write(bytes);
    socket.shutdownOutput();
    return rank;
  }

  /** In the rendezvous, rank 1 says what rank 0 said, but for its JVM's token. */
  private CompletableFuture<Void> startRank(
      CompletableFuture<Integer> port, Consumer<RankTransport> work) {
    MeshOptions options =
        new MeshOptions(
            2,
            "host",
            "host",
            LocalProcess.THIS,
            new ConnectOptions(secret, LOOPBACK, 0, 0, LIMIT),
            transport,
            1,
            1024,
            LIMIT);
    AtomicInteger listening = new AtomicInteger();
    return CompletableFuture.runAsync(
        () -> {
          try (RankTransport joined =
              RankTransport.join(
                  options,
                  new RankHealth(0, new Unsupervised()),
                  mine -> {
                    if (listening.get() != 0) {
                      port.complete(listening.get());
                      return List.of(mine, mine);
                    }
                    PeerAddress own = RecordCodec.decode(mine, PeerAddress.class);
                    listening.set(own.port());
                    return List.of(
                        mine,
                        RecordCodec.encode(
                            new PeerAddress(
                                "host",
                                "host",
                                own.address(),
                                silent.getLocalPort(),
                                own.process(),
                                own.jvmToken() + 1,
                                own.memoryFile(),
                                own.memoryOffset())));
                  })) {
            work.accept(joined);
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
}
