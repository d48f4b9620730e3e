package io.gradring.transport.tcp;

import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Waiter;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.Channel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Opens a rank's sockets: it connects to every lower rank and accepts every higher one. It never
 * blocks on one connection, so a stray or silent caller delays nothing, and it listens only until
 * all are in.
 */
public final class Connector implements Waiter.Subject, AutoCloseable {
  private static final int BACKLOG = 4096;
  private static final int SPARE_CALLERS = 256;
  private static final String REMEDY =
      "Choose a network that the executors share with spark.gradring.network.interface, and open"
          + " ports with spark.gradring.network.ports";

  private final class Outgoing {
    final Greeting greeting;
    final ConnectionHandshake handshake;
    boolean greeted;

    Outgoing(Greeting greeting, SocketChannel channel) {
      this.greeting = greeting;
      this.handshake = new ConnectionHandshake(channel, options.secret());
    }
  }

  private final ConnectOptions options;
  private final RankHealth health;
  private final ServerSocketChannel listener;
  private final List<Outgoing> outgoing = new ArrayList<>();
  private final Deque<ConnectionHandshake> callers = new ArrayDeque<>();
  private List<PeerAddress> addresses = List.of();
  private SocketChannel[][] proven = {};
  private int missing;

  public Connector(ConnectOptions options, RankHealth health) {
    this.options = options;
    this.health = health;
    try {
      this.listener = listen(options);
    } catch (IOException e) {
      throw cannotOpen(e);
    }
  }

  public int port() {
    return listener.socket().getLocalPort();
  }

  /** Returns {@code lanes[peer]} sockets for each peer, which the caller then owns. */
  public SocketChannel[][] connect(List<PeerAddress> everyone, int[] lanes) {
    try {
      return connectAll(everyone, lanes);
    } catch (IOException e) {
      throw cannotOpen(e);
    }
  }

  private SocketChannel[][] connectAll(List<PeerAddress> everyone, int[] lanes) throws IOException {
    addresses = everyone;
    proven = Arrays.stream(lanes).mapToObj(SocketChannel[]::new).toArray(SocketChannel[][]::new);
    missing = Arrays.stream(lanes).sum();
    for (int peer = 0; peer < health.rank(); peer++) {
      for (int lane = 0; lane < lanes[peer]; lane++) {
        outgoing.add(new Outgoing(new Greeting(health.rank(), peer, lane), SocketChannel.open()));
      }
    }
    Waiter waiter = new Waiter(health, options.timeout());
    while (missing > 0) {
      outgoing.removeIf(this::advance);
      acceptCallers();
      callers.removeIf(this::admit);
      waiter.pause(this);
    }
    SocketChannel[][] sockets = proven;
    proven = new SocketChannel[0][];
    return sockets;
  }

  @Override
  public String operation() {
    return "the start";
  }

  @Override
  public String waitingFor() {
    return IntStream.range(0, proven.length)
            .filter(peer -> Arrays.asList(proven[peer]).contains(null))
            .limit(8)
            .mapToObj(this::describe)
            .collect(Collectors.joining(", ", "connections with ", ". "))
        + REMEDY;
  }

  @Override
  public void close() {
    discard(listener);
    outgoing.forEach(call -> discard(call.handshake.channel));
    callers.forEach(caller -> discard(caller.channel));
    Arrays.stream(proven)
        .flatMap(Arrays::stream)
        .filter(socket -> socket != null)
        .forEach(Connector::discard);
  }

  static void discard(Channel channel) {
    try {
      channel.close();
    } catch (IOException ignored) {
      // The descriptor is gone either way.
    }
  }

  /** Reported before the sockets close, so that it comes ahead of the peers' lost connections. */
  private RankFailure cannotOpen(IOException cause) {
    RankFailure failure = health.fail("The start", RankFailure.cannotOpen("sockets", cause));
    health.supervisor().awaitReport();
    return failure;
  }

  /** Returns whether the call is complete. */
  private boolean advance(Outgoing call) {
    SocketChannel channel = call.handshake.channel;
    PeerAddress target = addresses.get(call.greeting.to());
    try {
      if (channel.isBlocking()) {
        prepare(channel).connect(new InetSocketAddress(target.address(), target.port()));
      }
      if (!call.greeted && channel.finishConnect()) {
        call.handshake.send(call.greeting);
        call.greeted = true;
      }
      Greeting answer = call.greeted ? call.handshake.receive() : null;
      if (answer != null && !(answer.equals(call.greeting.answer()) && keep(answer, channel))) {
        throw new IOException("another rank answered");
      }
      return answer != null;
    } catch (IOException e) {
      // Most often the peer has died, and then its death is the cause to show.
      throw RankFailure.secondary(
          "cannot connect to "
              + describe(call.greeting.to())
              + ": "
              + e.getMessage()
              + ". "
              + REMEDY,
          e);
    }
  }

  private void acceptCallers() throws IOException {
    for (int i = 0; i < SPARE_CALLERS; i++) {
      SocketChannel channel = listener.accept();
      if (channel == null) {
        return;
      }
      callers.add(new ConnectionHandshake(channel, options.secret()));
      if (callers.size() > missing + 2 * SPARE_CALLERS) {
        discard(callers.remove().channel);
      }
    }
  }

  /** Returns whether the connection has been accepted or dropped. */
  private boolean admit(ConnectionHandshake caller) {
    try {
      if (caller.channel.isBlocking()) {
        prepare(caller.channel);
      }
      Greeting greeting = caller.receive();
      if (greeting == null) {
        return false;
      }
      if (greeting.from() > health.rank() && keep(greeting, caller.channel)) {
        caller.send(greeting.answer());
        return true;
      }
    } catch (IOException ignored) {
      // A stray connection is not this run's failure.
    }
    discard(caller.channel);
    return true;
  }

  private boolean keep(Greeting greeting, SocketChannel channel) {
    SocketChannel[] lanes = proven[greeting.from()];
    if (greeting.to() != health.rank() || lanes[greeting.lane()] != null) {
      return false;
    }
    lanes[greeting.lane()] = channel;
    missing--;
    return true;
  }

  private String describe(int peer) {
    PeerAddress target = addresses.get(peer);
    return "rank "
        + peer
        + " on "
        + target.hostName()
        + " ("
        + target.address()
        + ":"
        + target.port()
        + ")";
  }

  private static SocketChannel prepare(SocketChannel channel) throws IOException {
    channel.configureBlocking(false);
    return channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
  }

  private static ServerSocketChannel listen(ConnectOptions options) throws IOException {
    for (int port = options.firstPort(); ; port++) {
      ServerSocketChannel listener = ServerSocketChannel.open();
      try {
        listener
            .bind(new InetSocketAddress(options.address(), port), BACKLOG)
            .configureBlocking(false);
        return listener;
      } catch (IOException e) {
        listener.close();
        if (port == options.lastPort()) {
          throw RankFailure.primary(
              "cannot listen on "
                  + options.address().getHostAddress()
                  + ", ports "
                  + options.firstPort()
                  + " to "
                  + port
                  + ": "
                  + e.getMessage()
                  + ". Each rank of a host needs a port. "
                  + REMEDY);
        }
      }
    }
  }
}
