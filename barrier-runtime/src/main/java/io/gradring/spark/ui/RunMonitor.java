package io.gradring.spark.ui;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.spark.SparkContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An application's newest runs. Its first use adds the tab and the metrics, so it needs no plugin.
 */
public final class RunMonitor {
  private static final Logger LOG = LoggerFactory.getLogger(RunMonitor.class);
  private static final Map<SparkContext, RunMonitor> OF_CONTEXT = new WeakHashMap<>();
  private static final int RUNS_KEPT = 50;

  private final MetricsSource metrics = new MetricsSource();
  private final List<RunState> runs = new ArrayList<>();

  private RunMonitor() {}

  public static synchronized RunMonitor of(SparkContext context) {
    return OF_CONTEXT.computeIfAbsent(context, RunMonitor::attachTo);
  }

  public synchronized RunState begin(RunDescription description) {
    if (runs.size() >= RUNS_KEPT) {
      runs.stream().filter(run -> !run.isRunning()).findFirst().ifPresent(runs::remove);
    }
    runs.add(new RunState(description, metrics));
    return runs.get(runs.size() - 1);
  }

  /** A run's figures and its loss curve, for a notebook's cell. Empty if it is not known. */
  public String html(long id) {
    return runs().stream().filter(run -> run.id == id).map(RunHtml::brief).findFirst().orElse("");
  }

  synchronized List<RunState> runs() {
    return List.copyOf(runs);
  }

  private static RunMonitor attachTo(SparkContext context) {
    RunMonitor monitor = new RunMonitor();
    context.env().metricsSystem().registerSource(monitor.metrics);
    // The UI is no stable API, and a later Spark's must not stop a run.
    try {
      if (context.ui().isDefined()) {
        UiTab.attach(context.ui().get(), monitor);
      }
    } catch (LinkageError e) {
      LOG.warn(
          "The UI of Spark {} cannot show Gradring's tab: {}", context.version(), e.toString());
    }
    return monitor;
  }
}
