package io.gradring.python;

import static io.gradring.python.BackgroundCall.JSON;
import static io.gradring.python.RemoteRequest.json;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.GradringException;
import io.gradring.python.driver.RankResults;
import io.gradring.python.rank.PythonProcess;
import io.gradring.spark.slots.ScalaLists;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.IOUtils;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.JobArtifactSet$;
import org.apache.spark.JobArtifactState;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.python.PythonRDD;
import org.apache.spark.api.python.SimplePythonFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** A run of Python workers that a Spark Connect client has started, and polls by a random id. */
final class RemoteRun {
  /** A run whose client has not asked after it for so long is cancelled. */
  private static final Duration MAX_SILENCE = Duration.ofMinutes(2);

  private static final Map<String, RemoteRun> RUNS = new ConcurrentHashMap<>();

  /** {@code views} name the inputs, and {@code python} is the client's version of that. */
  record Start(
      List<String> views,
      boolean split,
      int least,
      int most,
      String name,
      Map<String, String> conf,
      String python) {}

  private record Conf(Map<String, String> conf) {}

  private record Outcome(@Nullable String failure) {}

  private final String id;
  private final BackgroundCall call;
  private volatile long heardAt = System.nanoTime();

  private RemoteRun(String id, BackgroundCall call) {
    this.id = id;
    this.call = call;
  }

  static List<byte[]> answer(JsonNode request, Dataset<?> input) throws IOException {
    String command = request.get("command").asText();
    String id = request.path("id").asText();
    JsonNode arguments = request.path("arguments");
    return switch (command) {
      case "refusesPlaintext" ->
          json(
              BackgroundCall.refusesPlaintext(
                  input.sparkSession(), JSON.treeToValue(arguments, Conf.class).conf));
      case "start" -> {
        // A server may evaluate a plan twice.
        if (!RUNS.containsKey(id)) {
          start(id, JSON.treeToValue(arguments, Start.class), input);
        }
        yield json(true);
      }
      case "poll" ->
          json(find(id).news(arguments.get("millis").asLong(), arguments.get("draws").asBoolean()));
      case "outcome" -> json(find(id).outcome());
      case "results" ->
          find(id).results().read(arguments.get("first").asInt(), arguments.get("count").asInt());
      case "close" -> {
        close(id);
        yield json(true);
      }
      default -> throw RemoteRequest.unknown(command);
    };
  }

  private static void start(String id, Start start, Dataset<?> function) {
    SparkSession session = function.sparkSession();
    List<Dataset<?>> frames = start.views.stream().<Dataset<?>>map(session::table).toList();
    BackgroundCall call =
        BackgroundCall.python(
            session,
            frames,
            start.split,
            supervisor(function, start.python),
            start.least,
            start.most,
            start.name,
            start.conf);
    RemoteRun run = new RemoteRun(id, call);
    RUNS.put(id, run);
    // Only with this do the tasks get the files that the client has added to its session.
    var artifacts = JobArtifactSet$.MODULE$.getCurrentJobArtifactState();
    call.start(artifacts.isDefined() ? work -> runWith(artifacts.get(), work) : Runnable::run);
    run.closeOnceAbandoned();
  }

  private static void runWith(JobArtifactState artifacts, Runnable work) {
    JobArtifactSet$.MODULE$.withActiveJobArtifactState(
        artifacts,
        () -> {
          work.run();
          return true;
        });
  }

  /** What PySpark builds in a classic session, with the Python that the server's UDFs get. */
  private static JavaRDD<?> supervisor(Dataset<?> function, String pythonVersion) {
    ByteArrayOutputStream pickled = new ByteArrayOutputStream();
    RemoteRequest.piecesOf(function).forEach(pickled::writeBytes);
    SparkSession session = function.sparkSession();
    Map<String, String> variables = System.getenv();
    SimplePythonFunction command =
        new SimplePythonFunction(
            pickled.toByteArray(),
            // Workers with another environment are a pool of their own.
            new HashMap<>(Map.of("GRADRING", "1")),
            ScalaLists.call(
                ((org.apache.spark.sql.classic.SparkSession) session).artifactManager(),
                "getPythonIncludes"),
            variables.getOrDefault(
                "PYSPARK_PYTHON", variables.getOrDefault("PYSPARK_DRIVER_PYTHON", "python3")),
            pythonVersion,
            new ArrayList<>(),
            null);
    JavaRDD<String> address =
        PythonProcess.address(JavaSparkContext.fromSparkContext(session.sparkContext()));
    return new PythonRDD(address.rdd(), command, false, false).asJavaRDD();
  }

  private static RemoteRun find(String id) {
    RemoteRun run = RUNS.get(id);
    if (run == null) {
      throw new GradringException(
          "The server has cancelled the run, as its client was silent for "
              + MAX_SILENCE.toMinutes()
              + " minutes");
    }
    run.heardAt = System.nanoTime();
    return run;
  }

  private static void close(String id) {
    RemoteRun run = RUNS.remove(id);
    if (run != null && !run.call.cancel()) {
      try {
        IOUtils.closeQuietly(run.results());
      } catch (RuntimeException failed) {
        // A run that fails closes its own.
      }
    }
  }

  private void closeOnceAbandoned() {
    long left = MAX_SILENCE.toNanos() - (System.nanoTime() - heardAt);
    if (left <= 0) {
      close(id);
    } else if (RUNS.containsKey(id)) {
      CompletableFuture.delayedExecutor(left, TimeUnit.NANOSECONDS)
          .execute(this::closeOnceAbandoned);
    }
  }

  private BackgroundCall.News news(long millis, boolean draws) {
    try {
      return call.news(millis, draws);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      close(id);
      throw new GradringException("The run was interrupted, and is cancelled", e);
    }
  }

  /** The protocol would cut a failure's message short, and with it a Python traceback. */
  private Outcome outcome() {
    try {
      results();
      return new Outcome(null);
    } catch (GradringException failure) {
      return new Outcome(failure.getMessage());
    }
  }

  private RankResults results() {
    try {
      return (RankResults) call.result();
    } catch (Throwable failure) {
      return ExceptionUtils.rethrow(failure);
    }
  }
}
