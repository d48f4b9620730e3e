package io.gradring.spark.ui;

import static org.apache.commons.text.StringEscapeUtils.escapeHtml4;

import io.gradring.Progress;
import io.gradring.spark.ui.LossCurve.Sample;
import io.gradring.timing.RankMeter.Reading;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.OptionalInt;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.util.Utils;
import org.jspecify.annotations.Nullable;

/** Runs as HTML with no scripts. {@link #add} escapes every string, so users' text stays text. */
final class RunHtml {
  private static final String TABLE =
      "<table class='table table-bordered table-sm table-striped'><thead><tr>";
  private static final String COMPUTE = "#0b57d0";
  private static final String COMMUNICATION = "#1e8e3e";
  private static final String WAITING = "#f9ab00";

  /** With more ranks, the page has the hosts, and only the ranks that stand out. */
  private static final int MAX_RANKS_LISTED = 32;

  private static final int MAX_HOSTS_LISTED = 64;
  private static final int OUTLIERS = 8;

  /** The time of smaller calls is latency, and says nothing of bandwidth. */
  private static final long MIN_BYTES_FOR_BANDWIDTH = 64 << 10;

  private final StringBuilder html = new StringBuilder();

  private RunHtml() {}

  /** The run that is {@code chosen} by its id, or else the newest, and then the list of all. */
  static String page(List<RunState> runs, @Nullable String chosen, boolean allRanks) {
    if (runs.isEmpty()) {
      return "<p>No run has started yet.</p>";
    }
    RunHtml page = new RunHtml();
    RunState shown =
        runs.stream()
            .filter(run -> Long.toString(run.id).equals(chosen))
            .findFirst()
            .orElse(runs.get(runs.size() - 1));
    if (shown.isRunning()) {
      page.add("<meta http-equiv='refresh' content='3'>");
    }
    page.add("<h4>Run %d: %s</h4>", shown.id, shown.name);
    page.add("<p>On the %s backend, as %s.</p>", shown.backend, shown.reason);
    page.addProgress(shown);
    List<RunState.RankState> ranks = shown.ranks();
    if (ranks.size() > MAX_RANKS_LISTED) {
      page.addHosts(ranks);
      page.addOutliers(ranks);
      page.add(
          "<p><a href='?run=%d&amp;ranks=%s'>%s</a></p>",
          shown.id,
          allRanks ? "few" : "all",
          allRanks ? "Hide the other ranks" : "Show all " + ranks.size() + " ranks");
    }
    if (ranks.size() <= MAX_RANKS_LISTED || allRanks) {
      page.addRanks(ranks, IntStream.range(0, ranks.size()).toArray());
    }
    page.addList(runs);
    return page.html.toString();
  }

  static String brief(RunState run) {
    RunHtml page = new RunHtml();
    page.add("<b>%s</b> on %d %s workers", run.name, run.ranks().size(), run.backend);
    page.addProgress(run);
    return page.html.toString();
  }

  private void addProgress(RunState run) {
    Progress progress = run.progress();
    add(
        "<p>%.1f s, %s%s</p>",
        run.seconds(),
        run.status(),
        progress == null ? "" : ": " + ProgressText.of(progress, run.stepName));
    List<Sample> points = run.curve();
    if (points.size() < 2) {
      return;
    }
    DoubleSummaryStatistics losses = points.stream().mapToDouble(Sample::loss).summaryStatistics();
    long first = points.get(0).step();
    long last = points.get(points.size() - 1).step();
    double range = Math.max(losses.getMax() - losses.getMin(), Double.MIN_NORMAL);
    String line =
        points.stream()
            .map(
                point ->
                    String.format(
                        Locale.ROOT,
                        "%.1f,%.1f",
                        80 + 500.0 * (double) (point.step() - first) / (double) (last - first),
                        170 - 160 * ((point.loss() - losses.getMin()) / range)))
            .collect(Collectors.joining(" "));
    add(
        "<svg role='img' aria-label='Loss over the steps' width='600' height='200' font-size='12'"
            + " fill='currentColor'>");
    add("<path d='M80 10V170H580' fill='none' stroke='#999'/>");
    add("<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>", line, COMPUTE);
    add(
        "<text x='74' y='16' text-anchor='end'>%.4g</text><text x='74' y='94'"
            + " text-anchor='end'>loss</text>",
        losses.getMax());
    add("<text x='74' y='172' text-anchor='end'>%.4g</text>", losses.getMin());
    add(
        "<text x='80' y='188'>%d</text><text x='580' y='188' text-anchor='end'>%s %d</text></svg>",
        first, run.stepName, last);
  }

  private void addHosts(List<RunState.RankState> ranks) {
    List<HostSummary> hosts = HostSummary.slowestFirst(ranks);
    add("<h5>Hosts, the slowest first</h5>" + TABLE + "<th>Host</th><th>Ranks</th>");
    addTimeHeadings();
    for (HostSummary host : hosts.subList(0, Math.min(hosts.size(), MAX_HOSTS_LISTED))) {
      add(
          "<tr><td>%s</td><td>%d</td>",
          host.name().isEmpty() ? "not joined" : host.name(), host.ranks());
      addTimes(host.mean());
    }
    add("</tbody></table>");
    if (hosts.size() > MAX_HOSTS_LISTED) {
      add("<p>And %d more hosts.</p>", hosts.size() - MAX_HOSTS_LISTED);
    }
  }

  private void addOutliers(List<RunState.RankState> ranks) {
    int[] order = RunState.byCompute(ranks);
    ArrayUtils.reverse(order);
    add("<h5>The ranks that computed longest, and shortest</h5>");
    addRanks(
        ranks,
        ArrayUtils.addAll(
            Arrays.copyOf(order, OUTLIERS),
            Arrays.copyOfRange(order, order.length - OUTLIERS, order.length)));
  }

  private void addRanks(List<RunState.RankState> ranks, int[] shown) {
    OptionalInt straggler = RunState.straggler(ranks);
    add(TABLE + "<th>Rank</th><th>Host</th><th>Runs on</th>");
    addTimeHeadings();
    for (int number : shown) {
      RunState.RankState rank = ranks.get(number);
      add("<tr><td>%d", number);
      if (straggler.orElse(-1) == number) {
        add(" <b style='color:#c5221f'>straggler</b>");
      }
      add("</td><td>%s</td><td>%s</td>", rank.host(), rank.description());
      addTimes(rank.reading());
    }
    add("</tbody></table>");
  }

  private void addTimeHeadings() {
    add("<th>Calls</th><th>Bytes</th><th>Bandwidth</th>");
    add(
        "<th style='color:%s'>Compute</th><th style='color:%s'>Communication</th>",
        COMPUTE, COMMUNICATION);
    add("<th style='color:%s'>Waiting</th><th>Shares</th></tr></thead><tbody>", WAITING);
  }

  /** Ends the table's row. */
  private void addTimes(Reading time) {
    add(
        "<td>%,d</td><td>%s</td><td>%s</td>",
        time.calls(),
        Utils.bytesToString(time.bytes()),
        time.busy() > 0 && time.bytes() >= MIN_BYTES_FOR_BANDWIDTH * time.calls()
            ? Utils.bytesToString((long) (1e9 * (double) time.bytes() / (double) time.busy()))
                + "/s"
            : "");
    add(
        "<td>%s</td><td>%s</td><td>%s</td>",
        duration(time.compute()), duration(time.communication()), duration(time.waiting()));
    add("<td><div style='display:flex;width:200px;height:18px'>");
    add("<div style='flex:%d;background:%s'></div>", time.compute() / 1000, COMPUTE);
    add("<div style='flex:%d;background:%s'></div>", time.communication() / 1000, COMMUNICATION);
    add(
        "<div style='flex:%d;background:%s'></div></div></td></tr>",
        time.waiting() / 1000, WAITING);
  }

  private static String duration(long nanos) {
    return nanos >= 1_000_000_000
        ? String.format(Locale.ROOT, "%.2f s", (double) nanos / 1e9)
        : String.format(Locale.ROOT, "%.1f ms", (double) nanos / 1e6);
  }

  private void addList(List<RunState> runs) {
    add("<h4>All runs</h4>" + TABLE);
    add(
        "<th>Run</th><th>Name</th><th>Backend</th><th>Workers</th><th>Time</th><th>Status</th></tr></thead><tbody>");
    for (int i = runs.size() - 1; i >= 0; i--) {
      RunState run = runs.get(i);
      add(
          "<tr><td><a href='?run=%d'>%d</a></td><td>%s</td><td>%s</td><td>%d</td><td>%.1f"
              + " s</td><td>%s</td></tr>",
          run.id, run.id, run.name, run.backend, run.ranks().size(), run.seconds(), run.status());
    }
    add("</tbody></table>");
  }

  @SuppressWarnings("AnnotateFormatMethod")
  private void add(String pattern, Object... values) {
    Object[] escaped =
        Arrays.stream(values)
            .map(value -> value instanceof String text ? escapeHtml4(text) : value)
            .toArray();
    html.append(String.format(Locale.ROOT, pattern, escaped));
  }
}
