package io.gradring.spark.ui;

import io.gradring.Backend;
import io.gradring.Progress;
import io.gradring.timing.RankMeter.Reading;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/** One run, as far as the driver has heard. Its size depends on the number of ranks alone. */
public final class RunState {
  record RankState(String host, String description, Reading reading) {}

  /** A straggler computes longer than the median of the others by this share of the run. */
  private static final double STRAGGLING = 0.2;

  private static final long NOTICEABLE_NANOS = 500_000_000;

  final long id;
  final String name;
  final Backend backend;
  final String reason;
  final String stepName;

  private final MetricsSource metrics;
  private RankState[] ranks;
  private final LossCurve curve = new LossCurve();
  private final long began = System.nanoTime();
  private long nanos;
  private int attempts;
  private @Nullable Progress progress;
  private @Nullable String outcome;

  RunState(RunDescription run, MetricsSource metrics) {
    this.id = run.id();
    this.name = run.name();
    this.backend = run.backend();
    this.reason = run.reason();
    this.stepName = run.stepName();
    this.metrics = metrics;
    this.ranks = new RankState[run.workers()];
    Arrays.fill(ranks, new RankState("", "", Reading.NONE));
  }

  public synchronized void beginAttempt(int workers) {
    attempts++;
    ranks = new RankState[workers];
    Arrays.fill(ranks, new RankState("", "", Reading.NONE));
  }

  public synchronized void joined(int rank, String host, String description) {
    // An earlier attempt with more ranks may still be heard.
    if (rank < ranks.length) {
      ranks[rank] = new RankState(host, description, ranks[rank].reading());
    }
  }

  public synchronized void measured(int rank, Reading reading) {
    if (rank < ranks.length && reading.elapsed() >= ranks[rank].reading().elapsed()) {
      metrics.add(ranks[rank].reading(), reading);
      ranks[rank] = new RankState(ranks[rank].host(), ranks[rank].description(), reading);
    }
  }

  public synchronized void progressed(Progress latest) {
    progress = latest;
    curve.add(latest.step(), latest.loss());
    metrics.progressed(latest);
  }

  public synchronized void end(@Nullable Throwable failure) {
    nanos = System.nanoTime() - began;
    outcome =
        failure == null
            ? "finished"
            : "failed: " + StringUtils.abbreviate(failure.getMessage(), 1000);
    metrics.ended(failure == null);
  }

  synchronized boolean isRunning() {
    return outcome == null;
  }

  synchronized String status() {
    return (outcome == null ? "running" : outcome)
        + (attempts > 1 ? " (attempt " + attempts + ")" : "");
  }

  synchronized double seconds() {
    return (double) (outcome == null ? System.nanoTime() - began : nanos) / 1e9;
  }

  synchronized @Nullable Progress progress() {
    return progress;
  }

  synchronized List<LossCurve.Sample> curve() {
    return curve.points();
  }

  synchronized List<RankState> ranks() {
    return List.of(ranks);
  }

  /** The ranks' numbers, from the one that has computed least. */
  static int[] byCompute(List<RankState> ranks) {
    return IntStream.range(0, ranks.size())
        .boxed()
        .sorted(Comparator.comparingLong(rank -> ranks.get(rank).reading().compute()))
        .mapToInt(Integer::intValue)
        .toArray();
  }

  static OptionalInt straggler(List<RankState> ranks) {
    int[] byCompute = byCompute(ranks);
    int slowest = byCompute[byCompute.length - 1];
    Reading slow = ranks.get(slowest).reading();
    Reading usual = ranks.get(byCompute[(byCompute.length - 1) / 2]).reading();
    long excess = slow.compute() - usual.compute();
    return usual.elapsed() > 0
            && excess > NOTICEABLE_NANOS
            && (double) excess > STRAGGLING * (double) slow.elapsed()
        ? OptionalInt.of(slowest)
        : OptionalInt.empty();
  }
}
