package io.gradring.transport;

import io.gradring.core.Health;
import io.gradring.core.RankFailure;
import io.gradring.core.Waiter;
import io.gradring.transport.Handshake.Greeting;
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
 * Opens a rank's sockets: it calls every lower rank and is called by every higher one. It never
 * blocks on one connection, so a stray or silent caller delays nothing, and it listens only until
 * all are in.
 */
final class Connector implements Waiter.Subject, AutoCloseable {
  private static final int BACKLOG = 4096;
  private static final int SPARE_CALLERS = 256;
  private static final String CURE =
      "Choose a network that the executors share with spark.gradring.network.interface, and open"
          + " ports with spark.gradring.network.ports";

  private final class Outgoing {
    final Greeting greeting;
    final Handshake handshake;
    boolean greeted;

    Outgoing(Greeting greeting, SocketChannel channel) {
      this.greeting = greeting;
      this.handshake = new Handshake(channel, options.secret());
    }
  }

  private final MeshOptions options;
  private final Health health;
  private final ServerSocketChannel listener;
  private final List<Outgoing> outgoing = new ArrayList<>();
  private final Deque<Handshake> callers = new ArrayDeque<>();
  private List<Card> cards = List.of();
  private SocketChannel[][] proven = {};
  private int missing;

  Connector(MeshOptions options, Health health) throws IOException {
    this.options = options;
    this.health = health;
    this.listener = listen(options);
  }

  int port() {
    return listener.socket().getLocalPort();
  }

  /** Returns {@code lanes[peer]} sockets for each peer, which the caller then owns. */
  SocketChannel[][] connect(List<Card> everyone, int[] lanes) throws IOException {
    cards = everyone;
    proven = Arrays.stream(lanes).mapToObj(SocketChannel[]::new).toArray(SocketChannel[][]::new);
    missing = Arrays.stream(lanes).sum();
    for (int peer = 0; peer < health.rank(); peer++) {
      for (int lane = 0; lane < lanes[peer]; lane++) {
        outgoing.add(new Outgoing(new Greeting(health.rank(), peer, lane), SocketChannel.open()));
      }
    }
    Waiter waiter = new Waiter(health, options.startLimit());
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
        + CURE;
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

  /** Returns whether the call is complete. */
  private boolean advance(Outgoing call) {
    SocketChannel channel = call.handshake.channel;
    Card card = cards.get(call.greeting.to());
    try {
      if (channel.isBlocking()) {
        prepare(channel).connect(new InetSocketAddress(card.address(), card.port()));
      }
      if (!call.greeted && channel.finishConnect()) {
        call.handshake.say(call.greeting);
        call.greeted = true;
      }
      Greeting answer = call.greeted ? call.handshake.hear() : null;
      if (answer != null && !(answer.equals(call.greeting.answer()) && keep(answer, channel))) {
        throw new IOException("another rank answered");
      }
      return answer != null;
    } catch (IOException e) {
      // Most often the peer has died, and then its death is the cause to show.
      throw RankFailure.echo(
          "cannot connect to " + describe(call.greeting.to()) + ": " + e.getMessage() + ". " + CURE,
          e);
    }
  }

  private void acceptCallers() throws IOException {
    for (int i = 0; i < SPARE_CALLERS; i++) {
      SocketChannel channel = listener.accept();
      if (channel == null) {
        return;
      }
      callers.add(new Handshake(channel, options.secret()));
      if (callers.size() > missing + 2 * SPARE_CALLERS) {
        discard(callers.remove().channel);
      }
    }
  }

  /** Returns whether the caller is dealt with. */
  private boolean admit(Handshake caller) {
    try {
      if (caller.channel.isBlocking()) {
        prepare(caller.channel);
      }
      Greeting greeting = caller.hear();
      if (greeting == null) {
        return false;
      }
      if (greeting.from() > health.rank() && keep(greeting, caller.channel)) {
        caller.say(greeting.answer());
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
    Card card = cards.get(peer);
    return "rank "
        + peer
        + " on "
        + card.hostName()
        + " ("
        + card.address()
        + ":"
        + card.port()
        + ")";
  }

  private static SocketChannel prepare(SocketChannel channel) throws IOException {
    channel.configureBlocking(false);
    return channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
  }

  private static ServerSocketChannel listen(MeshOptions options) throws IOException {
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
          throw RankFailure.own(
              "cannot listen on "
                  + options.address().getHostAddress()
                  + ", ports "
                  + options.firstPort()
                  + " to "
                  + port
                  + ": "
                  + e.getMessage()
                  + ". Each rank of a host needs a port. "
                  + CURE);
        }
      }
    }
  }
}
