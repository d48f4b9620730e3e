package io.gradring.transport.tcp;

import io.gradring.failure.RankFailure;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.IOUtils;

/**
 * The port on which a JVM's ranks of one run are called. It never waits for one caller, and holds a
 * bounded number for a bounded time, so stray or silent ones delay nothing. The {@link Connector}'s
 * thread runs it.
 */
final class Listener implements AutoCloseable {
  private static final int BACKLOG = 4096;
  private static final int ACCEPTED_AT_ONCE = 64;
  private static final int SPARE_CALLERS = 512;

  private final ConnectOptions options;
  private final ServerSocketChannel server;

  /** The callers that have yet to prove themselves, oldest first, with their times of arrival. */
  private final Map<ConnectionHandshake, Long> callers = new LinkedHashMap<>();

  Listener(ConnectOptions options) throws IOException {
    this.options = options;
    this.server = listen(options);
  }

  int port() {
    return server.socket().getLocalPort();
  }

  void register(Selector selector) throws IOException {
    server.register(selector, SelectionKey.OP_ACCEPT, this);
  }

  /** {@code ranks} is how many true callers there may be at once. */
  void accept(Selector selector, int ranks) throws IOException {
    for (int i = 0; i < ACCEPTED_AT_ONCE; i++) {
      SocketChannel channel = server.accept();
      if (channel == null) {
        return;
      }
      ConnectionHandshake caller = new ConnectionHandshake(channel, options.secret());
      callers.put(caller, System.nanoTime());
      try {
        Connector.prepare(channel).register(selector, SelectionKey.OP_READ, caller);
      } catch (IOException gone) {
        drop(caller);
      }
      if (callers.size() > SPARE_CALLERS + ranks) {
        drop(callers.keySet().iterator().next());
      }
    }
  }

  /** Reads what a caller has sent, and gives its socket to the pipe that it proves to be for. */
  void admit(SelectionKey key, ConnectionHandshake caller, Connector.Pipes pipes) {
    try {
      Greeting greeting = caller.receive();
      if (greeting == null) {
        return;
      }
      boolean request = greeting.isRequest();
      SocketPipe pipe =
          request == greeting.from() < greeting.to()
              ? pipes.open(
                  greeting.to(), greeting.from(), request ? ~greeting.lane() : greeting.lane())
              : null;
      if (pipe != null && request) {
        caller.send(greeting.answer());
      } else if (pipe != null && pipe.needsSocket()) {
        caller.send(greeting.answer());
        key.cancel();
        callers.remove(caller);
        pipe.attach(caller.channel);
        return;
      }
    } catch (IOException ignored) {
      // A stray connection is not this run's failure.
    }
    drop(caller);
  }

  void dropSilentCallers() {
    long limit = TimeUnit.NANOSECONDS.convert(options.timeout().duration());
    long now = System.nanoTime();
    while (!callers.isEmpty() && now - callers.values().iterator().next() > limit) {
      drop(callers.keySet().iterator().next());
    }
  }

  @Override
  public void close() {
    IOUtils.closeQuietly(server);
    List.copyOf(callers.keySet()).forEach(this::drop);
  }

  private void drop(ConnectionHandshake caller) {
    callers.remove(caller);
    IOUtils.closeQuietly(caller.channel);
  }

  private static ServerSocketChannel listen(ConnectOptions options) throws IOException {
    for (int port = options.firstPort(); ; port++) {
      ServerSocketChannel server = ServerSocketChannel.open();
      try {
        server
            .bind(new InetSocketAddress(options.address(), port), BACKLOG)
            .configureBlocking(false);
        return server;
      } catch (IOException e) {
        server.close();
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
                  + ". Each executor of a host needs a port for each run. "
                  + Connector.REMEDY);
        }
      }
    }
  }
}
