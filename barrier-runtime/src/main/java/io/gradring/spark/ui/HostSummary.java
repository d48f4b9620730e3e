package io.gradring.spark.ui;

import io.gradring.spark.ui.RunState.RankState;
import io.gradring.timing.RankMeter.Reading;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;

/** A host's ranks, and the mean of their counts. Ranks that have not joined have an empty name. */
record HostSummary(String name, int ranks, Reading mean) {
  /** The host whose ranks have computed longest comes first. */
  static List<HostSummary> slowestFirst(List<RankState> ranks) {
    Map<String, List<Reading>> byHost = new TreeMap<>();
    ranks.forEach(
        rank ->
            byHost.computeIfAbsent(rank.host(), first -> new ArrayList<>()).add(rank.reading()));
    return byHost.entrySet().stream()
        .map(
            host -> new HostSummary(host.getKey(), host.getValue().size(), meanOf(host.getValue())))
        .sorted(Comparator.comparingLong(host -> -host.mean().compute()))
        .toList();
  }

  private static Reading meanOf(List<Reading> all) {
    return new Reading(
        meanOf(all, Reading::elapsed),
        meanOf(all, Reading::calls),
        meanOf(all, Reading::bytes),
        meanOf(all, Reading::busy),
        meanOf(all, Reading::communication),
        meanOf(all, Reading::waiting));
  }

  private static long meanOf(List<Reading> all, ToLongFunction<Reading> part) {
    return all.stream().mapToLong(part).sum() / all.size();
  }
}
