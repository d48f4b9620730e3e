package io.gradring.spark.ui;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import io.gradring.Progress;
import io.gradring.timing.RankMeter.Reading;
import java.util.function.ToLongFunction;
import org.apache.spark.metrics.source.Source;

/** The application's counts over all runs and ranks, as a source in the driver's metrics system. */
final class MetricsSource implements Source {
  private final MetricRegistry registry = new MetricRegistry();
  private volatile Progress latest = new Progress(0, 0, 0);

  MetricsSource() {
    registry.register("step", (Gauge<Long>) () -> latest.step());
    registry.register("loss", (Gauge<Double>) () -> finite(latest.loss()));
    registry.register(
        "examplesPerSecond", (Gauge<Double>) () -> finite(latest.examplesPerSecond()));
    // Spark takes over only the metrics that exist when the source is registered.
    registry.counter("runsFinished");
    registry.counter("runsFailed");
    add(Reading.NONE, Reading.NONE);
  }

  @Override
  public String sourceName() {
    return "gradring";
  }

  @Override
  public MetricRegistry metricRegistry() {
    return registry;
  }

  void add(Reading before, Reading after) {
    count("calls", Reading::calls, before, after);
    count("bytes", Reading::bytes, before, after);
    count("computeMillis", reading -> reading.compute() / 1_000_000, before, after);
    count("communicationMillis", reading -> reading.communication() / 1_000_000, before, after);
    count("waitingMillis", reading -> reading.waiting() / 1_000_000, before, after);
  }

  void progressed(Progress progress) {
    latest = progress;
  }

  void ended(boolean finished) {
    registry.counter(finished ? "runsFinished" : "runsFailed").inc();
  }

  private void count(String name, ToLongFunction<Reading> part, Reading before, Reading after) {
    registry.counter(name).inc(part.applyAsLong(after) - part.applyAsLong(before));
  }

  /** JSON has no NaN. */
  private static double finite(double value) {
    return Double.isFinite(value) ? value : 0;
  }
}
