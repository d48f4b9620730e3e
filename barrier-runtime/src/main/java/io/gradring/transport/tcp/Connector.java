package io.gradring.transport.tcp;

import io.gradring.failure.RankFailure;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.link.Poller;
import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Opens the sockets of a JVM's ranks of one run, as they come to need them. One thread dials and
 * listens for them all, so a rank that is computing can still be called.
 */
public final class Connector implements AutoCloseable {
  public static final String REMEDY =
      "Choose a network that the executors share with spark.gradring.network.interface, and open"
          + " ports with spark.gradring.network.ports";

  private static final long IDLE_MILLIS = 1000;
  private static final long ACCEPT_RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long STOP_MILLIS = 5000;

  /** Finds the pipes that callers ask for. */
  public interface Pipes {
    /** Returns the rank's pipe, made now if need be, or null if this JVM can have no such pipe. */
    @Nullable SocketPipe open(int rank, int peer, int lane);
  }

  private record Outgoing(SocketPipe pipe, Greeting greeting, ConnectionHandshake handshake) {}

  private final ConnectOptions options;
  private final Listener listener;
  private final Queue<SocketPipe> toDial = new ConcurrentLinkedQueue<>();
  private volatile @Nullable Selector selector;
  private volatile @Nullable Thread thread;
  private volatile @Nullable RankFailure failure;
  private volatile boolean closed;

  public Connector(ConnectOptions options) {
    this.options = options;
    try {
      this.listener = new Listener(options);
    } catch (IOException e) {
      throw RankFailure.cannotOpen("sockets", e);
    }
  }

  public int port() {
    return listener.port();
  }

  /** Starts to take calls, in a run of so many ranks. */
  public void start(Pipes pipes, int ranks) {
    try {
      Selector opened = Selector.open();
      selector = opened;
      listener.register(opened);
      Thread started = new Thread(() -> run(opened, pipes, ranks), "gradring-connector");
      started.setDaemon(true);
      started.start();
      thread = started;
    } catch (IOException e) {
      throw RankFailure.cannotOpen("sockets", e);
    }
  }

  /** Makes a pipe, which will fail with {@code refusal} if there is one. */
  public Pipe newPipe(
      int rank,
      int peer,
      int lane,
      PeerAddress target,
      Poller poller,
      @Nullable RankFailure refusal) {
    SocketPipe pipe = new SocketPipe(this, new Greeting(rank, peer, lane), target, poller);
    if (refusal != null) {
      pipe.fail(refusal);
    } else if (pipe.isDialler()) {
      pipe.dial();
    }
    Secret secret = options.secret();
    return secret.encryptsLinks() ? new EncryptedPipe(pipe, secret, pipe.greeting) : pipe;
  }

  /** The socket's pipe under one that {@link #newPipe} made, or null for any other. */
  public static @Nullable SocketPipe socketOf(Pipe pipe) {
    Pipe plain = pipe instanceof EncryptedPipe encrypted ? encrypted.inner() : pipe;
    return plain instanceof SocketPipe socket ? socket : null;
  }

  @Override
  public void close() {
    closed = true;
    Thread running = thread;
    Selector opened = selector;
    if (running != null && opened != null) {
      opened.wakeup();
      // A cancelled task is interrupted, and must still leave nothing open.
      boolean interrupted = Thread.interrupted();
      try {
        running.join(STOP_MILLIS);
      } catch (InterruptedException again) {
        interrupted = true;
      }
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    } else {
      listener.close();
      IOUtils.closeQuietly(opened);
    }
  }

  static SocketChannel prepare(SocketChannel channel) throws IOException {
    channel.configureBlocking(false);
    return channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
  }

  void dial(SocketPipe pipe) {
    toDial.add(pipe);
    Objects.requireNonNull(selector).wakeup();
  }

  /** Fails while this JVM cannot take calls. */
  void check() {
    RankFailure why = failure;
    if (why != null) {
      throw why;
    }
  }

  private void run(Selector opened, Pipes pipes, int ranks) {
    try {
      while (!closed) {
        opened.select(IDLE_MILLIS);
        for (SelectionKey key : opened.selectedKeys()) {
          if (key.attachment() instanceof Outgoing call) {
            advance(key, call);
          } else if (key.attachment() instanceof ConnectionHandshake caller) {
            listener.admit(key, caller, pipes);
          } else {
            accept(opened, ranks);
          }
        }
        opened.selectedKeys().clear();
        for (SocketPipe pipe; (pipe = toDial.poll()) != null; ) {
          connect(opened, pipe);
        }
        listener.dropSilentCallers();
      }
    } catch (IOException | RuntimeException | Error e) {
      failure = new RankFailure(RankFailure.Kind.PRIMARY, "cannot open links: " + e, e);
    } finally {
      listener.close();
      opened.keys().stream()
          .filter(SelectionKey::isValid)
          .map(SelectionKey::channel)
          .forEach(IOUtils::closeQuietly);
      IOUtils.closeQuietly(opened);
    }
  }

  private void accept(Selector opened, int ranks) {
    try {
      listener.accept(opened, ranks);
      failure = null;
    } catch (IOException outOfFiles) {
      failure = RankFailure.cannotOpen("sockets", outOfFiles);
      LockSupport.parkNanos(ACCEPT_RETRY_NANOS);
    }
  }

  private void connect(Selector opened, SocketPipe pipe) {
    if (!pipe.needsSocket()) {
      return;
    }
    SocketChannel channel;
    try {
      channel = SocketChannel.open();
    } catch (IOException e) {
      pipe.fail(RankFailure.cannotOpen("sockets", e));
      return;
    }
    Greeting greeting = pipe.isDialler() ? pipe.greeting : pipe.greeting.asRequest();
    Outgoing call =
        new Outgoing(pipe, greeting, new ConnectionHandshake(channel, options.secret()));
    try {
      prepare(channel).connect(new InetSocketAddress(pipe.target.address(), pipe.target.port()));
      advance(channel.register(opened, SelectionKey.OP_CONNECT, call), call);
    } catch (IOException e) {
      abandon(call, e);
    }
  }

  private void advance(SelectionKey key, Outgoing call) {
    SocketChannel channel = call.handshake().channel;
    try {
      if (key.interestOps() == SelectionKey.OP_CONNECT) {
        if (channel.finishConnect()) {
          call.handshake().send(call.greeting());
          key.interestOps(SelectionKey.OP_READ);
        }
        return;
      }
      Greeting answer = call.handshake().receive();
      if (answer == null) {
        return;
      }
      if (!answer.equals(call.greeting().answer())) {
        throw new IOException("another rank answered");
      }
      if (answer.isRequest()) {
        channel.close();
        call.pipe().requestWasHeard();
      } else {
        key.cancel();
        call.pipe().attach(channel);
      }
    } catch (IOException e) {
      abandon(call, e);
    }
  }

  private static void abandon(Outgoing call, IOException cause) {
    IOUtils.closeQuietly(call.handshake().channel);
    // Most often the peer has died, and then its death is the cause to show.
    call.pipe()
        .fail(
            RankFailure.secondary(
                "cannot connect to "
                    + call.pipe().target.describe(call.greeting().to())
                    + ": "
                    + cause.getMessage()
                    + ". "
                    + REMEDY,
                cause));
  }
}
