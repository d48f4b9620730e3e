package io.gradring.python.rank;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.failure.RankFailure;
import io.gradring.failure.RankFailure.Kind;
import io.gradring.failure.RankHealth;
import io.gradring.failure.Timeout;
import io.gradring.failure.Waiter;
import io.gradring.spark.conf.Settings;
import java.io.Closeable;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.IOUtils;
import org.apache.spark.Partition;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;

/**
 * A rank's Python process. PySpark starts its supervisor, {@code supervisor.py}, as the worker of
 * an RDD, and so with the application's Python, files, broadcasts and environment. The supervisor
 * forks the process, and kills it when its connection closes.
 */
public final class PythonProcess implements Closeable {

  /** Each task's token and the path of its socket, while that listens. */
  private static final Map<Long, String> ADDRESSES = new ConcurrentHashMap<>();

  private static final long EXIT_SECONDS = 10;

  // What the supervisor sends: a kind, a length and so many bytes.
  private static final int STANDARD_ERROR = 1;
  private static final int RESULT = 2;
  private static final int FAILURE = 3;
  private static final int LOST_PEER = 4;
  private static final int NCCL_TIMEOUT = 5;
  private static final int ALIVE = 6;
  private static final int KILLED = 7;

  /** The supervisor says every second that it is alive. This allows for a busy machine. */
  private static final Duration SILENCE_GRACE = Duration.ofSeconds(5);

  private final RankHealth health;
  private final Timeout startLimit;
  private final Timeout limit;
  private final GpuCallService gpuCalls;
  private final TaskContext task = TaskContext.get();
  private final List<Connection> connections = new CopyOnWriteArrayList<>();
  private final CompletableFuture<Void> returned = new CompletableFuture<>();
  private final CompletableFuture<Void> supervisorEnd = new CompletableFuture<>();
  private volatile boolean closed;

  public PythonProcess(RankHealth health, Settings settings, GpuCallService gpuCalls) {
    this.health = health;
    this.startLimit = settings.get(Settings.START_TIMEOUT);
    this.limit = settings.get(Settings.TIMEOUT);
    this.gpuCalls = gpuCalls;
  }

  /** The input of the supervisor's RDD: one row, which says where its rank listens. */
  public static JavaRDD<String> address(JavaSparkContext context) {
    return context
        .parallelize(List.of(0), 1)
        .map(row -> ADDRESSES.getOrDefault(TaskContext.get().taskAttemptId(), ""));
  }

  /** Returns when the function that the RDD's one partition runs has returned. */
  public void run(RDD<?> supervisor, Partition partition, CommandServer server) throws IOException {
    connect(supervisor, partition);
    startThread("output", () -> listen(connections.get(0)));
    server.serve(connections.get(1));
    new Waiter(health, startLimit)
        .until(returned::isDone, Waiter.subject("the end of Python", "its Python process to end"));
  }

  /** Waits for the supervisor, which has ended the process by then, and sends accumulators. */
  @Override
  public void close() throws IOException {
    closed = true;
    IOUtils.close(connections.toArray(Closeable[]::new));
    if (!connections.isEmpty()) {
      supervisorEnd.completeOnTimeout(null, EXIT_SECONDS, TimeUnit.SECONDS).join();
    }
  }

  /** The supervisor connects twice: for itself, and for the process. */
  private void connect(RDD<?> supervisor, Partition partition) throws IOException {
    String token = UUID.randomUUID().toString();
    try (ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      listener.bind(null).configureBlocking(false);
      Path address = ((UnixDomainSocketAddress) listener.getLocalAddress()).getPath();
      try {
        ADDRESSES.put(task.taskAttemptId(), token + address);
        startThread("supervisor", () -> supervise(supervisor, partition));
        Waiter waiter = new Waiter(health, startLimit);
        Waiter.Subject subject =
            Waiter.subject("the start of Python", "its Python process to start");
        while (connections.size() < 2) {
          SocketChannel socket = listener.accept();
          if (socket == null) {
            waiter.pause(subject);
          } else {
            admit(socket, token, waiter, subject);
          }
        }
      } finally {
        ADDRESSES.remove(task.taskAttemptId());
        Files.deleteIfExists(address);
      }
    }
  }

  private void admit(SocketChannel socket, String token, Waiter waiter, Waiter.Subject subject)
      throws IOException {
    connections.add(new Connection(socket));
    ByteBuffer proof = ByteBuffer.allocate(token.length());
    socket.configureBlocking(false);
    while (socket.read(proof) >= 0 && proof.hasRemaining()) {
      waiter.pause(subject);
    }
    socket.configureBlocking(true);
    if (!MessageDigest.isEqual(proof.array(), token.getBytes(US_ASCII))) {
      connections.remove(connections.size() - 1).close();
    }
  }

  private void supervise(RDD<?> supervisor, Partition partition) {
    try {
      TaskContext$.MODULE$.setTaskContext(task);
      // It has no rows, so this returns when the supervisor has.
      supervisor.iterator(partition, task).hasNext();
    } catch (Throwable e) {
      fail("PySpark could not run it. " + e.getMessage(), Kind.PRIMARY);
    } finally {
      supervisorEnd.complete(null);
    }
  }

  private void listen(Connection supervisor) {
    ByteBuffer header = Connection.newBuffer(8);
    // It imports modules before it says anything.
    Timeout silence = startLimit;
    try {
      while (!returned.isDone()) {
        supervisor.limitSilence(silence.duration().plus(SILENCE_GRACE));
        supervisor.read(header);
        silence = limit;
        int kind = header.getInt(0);
        byte[] content = supervisor.read(header.getInt(4));
        switch (kind) {
          case ALIVE -> {}
          case RESULT -> returned.complete(null);
          case FAILURE, LOST_PEER, NCCL_TIMEOUT, KILLED -> {
            Kind blame =
                switch (kind) {
                  case LOST_PEER -> Kind.SECONDARY;
                  case NCCL_TIMEOUT -> Kind.TIMEOUT;
                  case KILLED -> Kind.KILLED;
                  default -> Kind.PRIMARY;
                };
            gpuCalls.beforeFailure(blame);
            fail(new String(content, UTF_8), blame);
            return;
          }
          default ->
              health.supervisor().printed(kind == STANDARD_ERROR, new String(content, UTF_8));
        }
      }
    } catch (SocketTimeoutException frozen) {
      fail(silence.expired("any word from the PySpark worker that supervises it"), Kind.PRIMARY);
    } catch (IOException gone) {
      fail("the PySpark worker that supervises it has ended. See the executor's log", Kind.PRIMARY);
    } catch (RuntimeException | Error e) {
      fail("the executor cannot take its output: " + e, Kind.PRIMARY);
    } finally {
      IOUtils.closeQuietly(connections.get(1));
    }
  }

  /** Also ends a collective that the task's thread is waiting in. */
  private void fail(String cause, Kind kind) {
    if (!closed) {
      boolean follows = task.isInterrupted() || task.fetchFailed().isDefined();
      health.fail(
          "The Python worker", new RankFailure(follows ? Kind.SECONDARY : kind, cause, null));
    }
  }

  private void startThread(String job, Runnable work) {
    Thread thread = new Thread(work, "gradring-python-" + job + "-rank-" + health.rank());
    thread.setDaemon(true);
    thread.start();
  }
}
