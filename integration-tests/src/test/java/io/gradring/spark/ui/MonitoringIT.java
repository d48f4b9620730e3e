package io.gradring.spark.ui;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.Backend;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.spark.Gradring;
import io.gradring.spark.RunInfo;
import io.gradring.spark.RunListener;
import io.gradring.testing.Command;
import io.gradring.testing.Eventually;
import io.gradring.testing.Needs;
import io.gradring.testing.spark.Sessions;
import io.gradring.timing.RankMeter.Reading;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.StreamSupport;
import org.apache.commons.io.IOUtils;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a run shows of itself: in the UI, the metrics, the timeline, a bar and a listener. */
@Tag("slow")
class MonitoringIT {
  private static final AtomicBoolean STOP = new AtomicBoolean();

  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void startSpark() {
    spark =
        Sessions.start(
            Sessions.local(3)
                .set("spark.ui.enabled", "true")
                .set("spark.ui.port", "0")
                .set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stopSpark() throws IOException {
    spark.close();
  }

  @Test
  void aBrowserShowsTheStragglerDuringARunAndAfterItAndMarkupStaysText() {
    Needs.that(Command.exists("chromium"), "Debian's chromium");
    String markup = "<script>document.write('in' + 'jected')</script><img src=x>";
    Gradring.on(spark)
        .name(markup)
        .run(
            (comm, none) -> {
              comm.report(new Progress(1, 1, 1, 1, Map.of("<i>figure", 2.0)));
              return 0;
            });
    assertThat(browse("--dump-dom"))
        .contains("&lt;script&gt;document.write", "&lt;i&gt;figure 2")
        .doesNotContain("injected", "<img src=\"x\"", "straggler");

    CompletableFuture<?> run =
        CompletableFuture.runAsync(
            () ->
                Gradring.on(spark)
                    .name("rank 1 is slowed on purpose")
                    .run(
                        (comm, none) -> {
                          Tensor gradient = comm.tensor(DataType.FLOAT32, 1 << 20);
                          int[] stop = {0};
                          for (int step = 1; stop[0] == 0; step++) {
                            Thread.sleep(comm.rank() == 1 ? 40 : 10);
                            comm.allReduce(gradient, Op.SUM);
                            comm.report(new Progress(step, 0, 2 / Math.sqrt(step)));
                            stop[0] = STOP.get() ? 1 : 0;
                            comm.allReduce(stop, Op.MAX);
                          }
                          return 0;
                        }),
            work -> new Thread(work).start());
    String straggler = "<td>1 <b[^>]*>straggler";
    try {
      Eventually.holds(
          () ->
              assertThat(browse("--dump-dom"))
                  .contains("running: step", "<polyline")
                  .containsPattern(straggler));
    } finally {
      STOP.set(true);
      run.join();
    }
    assertThat(browse("--dump-dom"))
        .contains("finished: step", "On the HOST backend, as spark.gradring.backend says so")
        .containsPattern(straggler)
        .containsOnlyOnce("straggler");
  }

  @Test
  void smallCallsHaveATimeAndNoBandwidth() throws IOException {
    Gradring.on(spark)
        .workers(2)
        .run(
            (comm, none) -> {
              double[] sum = {0};
              for (int call = 0; call < 84_000; call++) {
                comm.allReduce(sum, Op.SUM);
              }
              return 0;
            });

    Matcher row =
        Pattern.compile(
                "<td>84,0\\d\\d</td><td>[^<]*</td><td>([^<]*)</td><td>[^<]*</td><td>([\\d.]+) m?s")
            .matcher(read("/gradring/"));
    assertThat(row.find()).isTrue();
    assertThat(row.group(1)).as("the bandwidth").isEmpty();
    assertThat(Double.parseDouble(row.group(2))).as("the communication").isPositive();
  }

  @Test
  void withManyRanksTheTabShowsHostsAndOutliersFirst() throws IOException {
    RunState run =
        RunMonitor.of(spark.sparkContext())
            .begin(new RunDescription(-3, "many", Backend.HOST, "", 1000, "step"));
    for (int rank = 0; rank < 1000; rank++) {
      long waited = rank == 777 ? 0 : 8_000_000_000L + rank;
      run.joined(rank, "<host" + rank / 10 + ">", "");
      run.measured(rank, new Reading(10_000_000_000L, 1, 8, 1, 0, waited));
    }
    run.end(null);

    String page = read("/gradring/?run=-3");
    assertThat(page)
        .containsSubsequence(
            "Hosts",
            "&lt;host77&gt;</td><td>10</td>",
            "<td>2.80 s",
            "&lt;host0&gt;",
            "And 36 more hosts",
            "<td>777 <b",
            "<td>0</td>",
            "<td>999</td>",
            "ranks=all")
        .doesNotContain("<td>500</td>", "<host");
    assertThat(read("/gradring/?run=-3&ranks=all")).contains("<td>500</td>");
  }

  @Test
  void listenersHearTheLastOfManyReportsAndTheDriverKeepsFew() {
    List<Object> events = new CopyOnWriteArrayList<>();
    RunListener listener =
        new RunListener() {
          @Override
          public void onStart(RunInfo run) {
            events.add(run);
            throw new IllegalStateException("A listener's failure is not the run's");
          }

          @Override
          public void onProgress(RunInfo run, Progress progress) {
            events.add(progress);
          }

          @Override
          public void onEnd(RunInfo run, Throwable failure) {
            events.add("ended with " + failure);
          }
        };
    ByteArrayOutputStream terminal = new ByteArrayOutputStream();
    PrintStream err = System.err;
    Gradring.addListener(listener);
    System.setErr(new PrintStream(terminal, true, StandardCharsets.UTF_8));
    try {
      Gradring.on(spark)
          .workers(2)
          .set("spark.gradring.progress", "bar")
          .run(
              (comm, none) -> {
                for (int step = 1; step <= 1_000_000; step++) {
                  comm.report(new Progress(step, 1_000_000, comm.rank()));
                }
                return 0;
              });
    } finally {
      System.setErr(err);
      Gradring.removeListener(listener);
    }
    assertThat(events)
        .hasSizeLessThan(1000)
        .endsWith(new Progress(1_000_000, 1_000_000, 0), "ended with null");
    assertThat(terminal.toString(StandardCharsets.UTF_8))
        .contains("\r[====================] step 1000000/1000000");

    long id = ((RunInfo) events.get(0)).id();
    RunMonitor monitor = RunMonitor.of(spark.sparkContext());
    assertThat(monitor.html(id)).contains("finished");
    var longRun = monitor.begin(new RunDescription(-1, "long", Backend.HOST, "", 1, "step"));
    for (int step = 0; step < 1_000_000; step++) {
      longRun.progressed(new Progress(step, 0, step % 7));
    }
    assertThat(monitor.html(-1)).hasSizeBetween(2_000, 10_000).contains("step 999999");
    longRun.end(null);
    for (int later = 0; later < 50; later++) {
      monitor.begin(new RunDescription(-2, "short", Backend.HOST, "", 1, "step")).end(null);
    }
    assertThat(monitor.html(id)).isEmpty();
  }

  @Test
  void theTimelineAndTheMetricsHaveEveryRanksCallsEvenAfterAFailure() throws IOException {
    Path file = folder.resolve("trace.json");
    Gradring.on(spark).run((comm, none) -> 0);
    long before = metric("bytes");
    Gradring<Object> traced =
        Gradring.on(spark).workers(2).set("spark.gradring.timeline", file.toString());
    traced.run(
        (comm, none) -> {
          Thread.sleep(300L * comm.rank());
          comm.broadcast(new float[25], 0);
          return comm.allReduceAsync(comm.tensor(DataType.FLOAT64, 1000), Op.SUM).join();
        });
    assertThat(metric("bytes") - before).isEqualTo(2 * 8100);
    List<JsonNode> calls = calls(file);
    assertThat(calls)
        .extracting(
            call ->
                call.get("pid")
                    + " "
                    + call.get("tid")
                    + " "
                    + call.get("name").asText()
                    + " "
                    + call.at("/args/bytes"))
        .contains(
            "0 0 broadcast 100", "1 0 broadcast 100", "0 1 allReduce 8000", "1 1 allReduce 8000");
    assertThat(calls)
        .anyMatch(
            call -> call.get("pid").asInt() == 0 && call.at("/args/waited_us").asLong() > 100_000);

    assertThatThrownBy(
            () ->
                traced.run(
                    (comm, none) -> {
                      comm.barrier();
                      throw new IOException("on purpose");
                    }))
        .hasMessageContaining("on purpose");
    assertThat(calls(file)).extracting(call -> call.get("name").asText()).containsOnly("barrier");
  }

  private static List<JsonNode> calls(Path file) throws IOException {
    return StreamSupport.stream(
            new ObjectMapper().readTree(file.toFile()).get("traceEvents").spliterator(), false)
        .filter(event -> event.get("ph").asText().equals("X"))
        .toList();
  }

  private static long metric(String name) throws IOException {
    String key = spark.sparkContext().applicationId() + ".driver.gradring." + name;
    return new ObjectMapper()
        .readTree(URI.create(ui() + "/metrics/json/").toURL())
        .get("counters")
        .get(key)
        .get("count")
        .asLong();
  }

  private static String read(String path) throws IOException {
    return IOUtils.toString(URI.create(ui() + path), StandardCharsets.UTF_8);
  }

  private static String ui() {
    return "http://127.0.0.1:" + spark.sparkContext().ui().get().boundPort();
  }

  /** No name resolves, so the browser reaches nothing but the UI. */
  private String browse(String... actions) {
    List<String> line =
        new ArrayList<>(
            List.of(
                "chromium",
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--disable-background-networking",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + folder,
                ui() + "/gradring/"));
    line.addAll(List.of(actions));
    return Command.run(line, Map.of("LD_LIBRARY_PATH", "")).output();
  }
}
