package io.gradring.affinity;

import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Shares out a machine's nodes among its ranks. Each rank works out the same answer. */
final class NodeAssignment {
  /**
   * What one rank needs.
   *
   * @param allowed the CPUs that it was given
   * @param cpus how many of them it may keep busy
   * @param nodes those that would suit it, the best first
   */
  record Demand(BitSet allowed, int cpus, List<Integer> nodes) {}

  private final NumaTopology topology;
  private final List<Demand> demands;
  private final BitSet allowedToAny = new BitSet();
  private final Map<Integer, Integer> takenCpus = new HashMap<>();
  private final boolean oversubscribed;

  private NodeAssignment(NumaTopology topology, List<Demand> demands) {
    this.topology = topology;
    this.demands = demands;
    demands.forEach(demand -> allowedToAny.or(demand.allowed()));
    oversubscribed = demands.stream().mapToInt(Demand::cpus).sum() > allowedToAny.cardinality();
  }

  /** The node of each demand, or {@code NO_NODE} for a rank that is better left unbound. */
  static int[] of(NumaTopology topology, List<Demand> demands) {
    return new NodeAssignment(topology, demands).assign();
  }

  private int[] assign() {
    List<List<Integer>> choices = demands.stream().map(this::nodesLargeEnough).toList();
    int[] nodes = new int[demands.size()];
    // Ranks with little choice go first, so that the others make way for them.
    List<Integer> order =
        IntStream.range(0, nodes.length)
            .boxed()
            .sorted(Comparator.comparingInt(rank -> choices.get(rank).size()))
            .toList();
    for (int rank : order) {
      nodes[rank] = takeLeastLoaded(choices.get(rank), demands.get(rank).cpus());
    }
    return nodes;
  }

  private List<Integer> nodesLargeEnough(Demand demand) {
    return demand.nodes().stream()
        .filter(node -> topology.cpus(node, demand.allowed()).cardinality() >= demand.cpus())
        .toList();
  }

  private int takeLeastLoaded(List<Integer> choices, int cpus) {
    int best = NumaTopology.NO_NODE;
    double minLoad = Double.POSITIVE_INFINITY;
    for (int node : choices) {
      double load =
          (double) (takenCpus.getOrDefault(node, 0) + cpus)
              / topology.cpus(node, allowedToAny).cardinality();
      // A node is overfilled only if the whole machine is.
      if (load < minLoad && (load <= 1 || oversubscribed)) {
        best = node;
        minLoad = load;
      }
    }
    takenCpus.merge(best, cpus, Integer::sum);
    return best;
  }
}
