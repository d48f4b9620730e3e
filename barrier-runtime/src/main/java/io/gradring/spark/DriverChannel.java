package io.gradring.spark;

import io.gradring.Progress;
import io.gradring.core.Health;
import io.gradring.core.RankFailure;
import io.gradring.core.Rendezvous;
import io.gradring.core.Spans;
import io.gradring.core.Supervisor;
import io.gradring.core.Waiter;
import io.gradring.spark.Messages.Body;
import io.gradring.spark.Messages.Failed;
import io.gradring.spark.Messages.FromRank;
import io.gradring.spark.Messages.HadoopSettings;
import io.gradring.spark.Messages.Post;
import io.gradring.spark.Messages.Posts;
import io.gradring.spark.Messages.Reported;
import io.gradring.spark.Messages.Stalled;
import io.gradring.spark.Messages.Started;
import io.gradring.spark.Messages.WantsHadoopSettings;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcTimeout;
import org.apache.spark.util.RpcUtils;
import org.jspecify.annotations.Nullable;
import scala.concurrent.Future;
import scala.concurrent.duration.FiniteDuration;
import scala.util.Try;

/** A rank's line to its attempt's {@link Coordinator}, over Spark's own RPC. */
final class DriverChannel implements Rendezvous, Supervisor {
  private static final long COURTESY_NANOS = TimeUnit.SECONDS.toNanos(5);

  private final Plan plan;
  private final TaskContext task;
  private final String hostName;
  private final RpcEndpointRef coordinator;
  private final RpcTimeout timeout;
  private final Health health;
  private final @Nullable Spans spans;
  private final Reporter reporter;
  private volatile @Nullable Future<Object> lastProgress;
  private volatile @Nullable Future<Object> report;
  private volatile boolean echoed;

  DriverChannel(SparkEnv env, Plan plan, TaskContext task, String hostName) {
    this.plan = plan;
    this.task = task;
    this.hostName = hostName;
    this.coordinator = RpcUtils.makeDriverRef(plan.endpoint(), env.conf(), env.rpcEnv());
    // Later than the rank's own deadline, which has the better message.
    long seconds =
        Math.min(
                plan.settings().get(Settings.START_TIMEOUT).duration().toSeconds(),
                Integer.MAX_VALUE)
            + 10;
    this.timeout =
        new RpcTimeout(new FiniteDuration(seconds, TimeUnit.SECONDS), Settings.START_TIMEOUT.key());
    this.health = new Health(task.partitionId(), this);
    this.spans = plan.settings().get(Settings.TIMELINE).isEmpty() ? null : new Spans();
    this.reporter = new Reporter(health.rank(), plan.workers(), this::send);
  }

  Health health() {
    return health;
  }

  @Override
  public List<byte[]> exchange(byte[] mine) {
    return List.of(answerTo(new Post(mine), Posts.class, "the other ranks to join").all());
  }

  @Override
  public Map<String, String> fileSystemSettings() {
    return answerTo(new WantsHadoopSettings(), HadoopSettings.class, "the driver").values();
  }

  @Override
  public boolean isCancelled() {
    return task.isInterrupted();
  }

  @Override
  public void stalled(String operation, long waitedNanos) {
    ask(new Stalled(operation, waitedNanos));
  }

  @Override
  public void failed(RankFailure failure) {
    echoed = failure.kind() == RankFailure.Kind.ECHO;
    if (!isCancelled()) {
      reporter.flush();
      String message = StringUtils.abbreviate(failure.getMessage(), Trace.MAX_TEXT);
      report =
          ask(
              new Failed(
                  failure.kind(),
                  message,
                  Trace.of(Objects.requireNonNullElse(failure.getCause(), failure))));
    }
  }

  @Override
  public void report(Progress progress) {
    if (health.rank() == 0) {
      reporter.add(progress);
    }
  }

  /** Lets the last reports arrive before the task's result. */
  void flushReports() {
    reporter.flush();
    Future<Object> sent = lastProgress;
    awaitBriefly(() -> sent == null || sent.isCompleted());
  }

  void close() {
    reporter.close();
  }

  void started(String description) {
    ask(new Started(description));
    health.meter().start(spans);
  }

  private void send(Progress[] reports) {
    if (!isCancelled()) {
      lastProgress =
          ask(
              new Reported(
                  health.meter().read(), reports, spans == null ? new long[0] : spans.take()));
    }
  }

  /** Lets the report of a failure arrive before anything that follows from it. */
  void awaitReport() {
    Future<Object> sent = report;
    awaitBriefly(() -> sent == null || sent.isCompleted());
  }

  /** Spark keeps only the first task failure, so a mere echo waits for the cause to get there. */
  void lingerAfterEcho() {
    awaitBriefly(() -> !echoed || task.fetchFailed().isDefined());
  }

  private void awaitBriefly(BooleanSupplier condition) {
    long start = System.nanoTime();
    while (!condition.getAsBoolean()
        && !isCancelled()
        && System.nanoTime() - start < COURTESY_NANOS) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
    }
  }

  private <V extends Record> V answerTo(Body question, Class<V> type, String waitingFor) {
    Future<Object> answer = ask(question);
    new Waiter(health, plan.settings().get(Settings.START_TIMEOUT))
        .until(answer::isCompleted, Waiter.subject("the start", waitingFor));
    Try<Object> outcome = answer.value().get();
    if (outcome.isFailure()) {
      throw RankFailure.echo("the driver has ended the attempt", outcome.failed().get());
    }
    return Messages.open(outcome.get(), type, plan.secret())
        .orElseThrow(() -> RankFailure.own("the driver's answer does not prove this run's secret"));
  }

  private Future<Object> ask(Body body) {
    return coordinator.ask(
        Messages.seal(new FromRank(health.rank(), hostName, body), plan.secret()),
        timeout,
        ClassTags.erased());
  }
}
