package io.gradring.comm;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.kernel.Kernels;
import io.gradring.memory.ScratchTensor;
import io.gradring.transport.mesh.GroupTopology;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A group's Adasum, by vector halving and distance doubling. docs/dev/algorithms.md gives the
 * pairing. A vector may hold several tensors, each of which has coefficients of its own.
 */
final class Adasum {
  private static final int SUMS = 3;

  /** The values, and the offset at which each of their tensors ends. */
  @SuppressWarnings("ArrayRecordComponent")
  private record FusedTensors(Tensor values, long[] ends) {}

  private interface PartVisitor {
    void visit(Tensor sums, Tensor mine, Tensor theirs);
  }

  private final Communicator communicator;
  private final Kernels kernels;
  private final ScratchTensor incoming;
  private final ScratchTensor totals;
  private final ScratchTensor theirTotals;

  /** The ranks that take part: all, or the first of each host. */
  private final int[] leaders;

  /** This rank's place among them, or a negative number. */
  private final int place;

  private final @Nullable Communicator host;

  Adasum(InternalCommunicator communicator, GroupTopology topology, AdasumForm form) {
    int[] hosts = topology.hosts();
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.incoming = communicator.newScratch();
    this.totals = communicator.newScratch();
    this.theirTotals = communicator.newScratch();
    Set<Integer> seen = new HashSet<>();
    this.leaders =
        IntStream.range(0, hosts.length)
            .filter(rank -> form == AdasumForm.FLAT || seen.add(hosts[rank]))
            .toArray();
    this.place = Arrays.binarySearch(leaders, communicator.rank());
    this.host =
        leaders.length == hosts.length
            ? null
            : communicator.split(hosts[communicator.rank()], communicator.rank());
  }

  void allReduce(Tensor values, long[] ends) {
    if (host != null) {
      host.reduce(values, Op.AVERAGE, 0);
    }
    if (place >= 0) {
      amongLeaders(new FusedTensors(values, ends));
    }
    if (host != null) {
      host.broadcast(values, 0);
    }
  }

  /** The first leaders pair off, so that a power of two is left for the tree. */
  private void amongLeaders(FusedTensors vector) {
    Tensor values = vector.values();
    int paired = 2 * (leaders.length - Integer.highestOneBit(leaders.length));
    int[] tree =
        IntStream.range(0, leaders.length)
            .filter(i -> i >= paired || i % 2 == 0)
            .map(i -> leaders[i])
            .toArray();
    if (place < paired && place % 2 == 1) {
      communicator.send(values, leaders[place - 1]);
      communicator.receive(values, leaders[place - 1]);
      return;
    }
    if (place < paired) {
      Tensor theirs = incoming.of(values.type(), values.count());
      communicator.receive(theirs, leaders[place + 1]);
      combine(vector, 0, theirs, false, sumsOfPiece(vector, 0, theirs, false));
    }
    halve(vector, tree, 1, 0, values.count());
    if (place < paired) {
      communicator.send(values, leaders[place + 1]);
    }
  }

  /** Leaves the result of the levels from {@code distance} up in this rank's piece. */
  private void halve(FusedTensors vector, int[] tree, int distance, long start, long count) {
    if (distance == tree.length) {
      return;
    }
    int me = Arrays.binarySearch(tree, communicator.rank());
    int partner = tree[me ^ distance];
    boolean upper = (me & distance) != 0;
    Tensor lowerHalf = vector.values().slice(start, count / 2);
    Tensor upperHalf = vector.values().slice(start + count / 2, count - count / 2);
    Tensor kept = upper ? upperHalf : lowerHalf;
    Tensor given = upper ? lowerHalf : upperHalf;
    long keptStart = upper ? start + count / 2 : start;

    Tensor theirs = incoming.of(kept.type(), kept.count());
    communicator.sendReceive(given, partner, theirs, partner);
    Tensor sums = sumsOfPiece(vector, keptStart, theirs, upper);
    // The pair's tensors are spread over a whole block of ranks. Addition commutes, so doubling
    // leaves the same bits on all of them.
    Tensor theirSums = theirTotals.of(DataType.FLOAT64, sums.count());
    for (int step = 1; step <= distance; step *= 2) {
      communicator.sendReceive(sums, tree[me ^ step], theirSums, tree[me ^ step]);
      kernels.combine(1, theirSums, 1, sums);
    }
    combine(vector, keptStart, theirs, upper, sums);

    halve(vector, tree, 2 * distance, keptStart, kept.count());
    communicator.sendReceive(kept, partner, given, partner);
  }

  private Tensor sumsOfPiece(FusedTensors vector, long start, Tensor received, boolean upper) {
    Tensor all = totals.of(DataType.FLOAT64, (long) SUMS * vector.ends().length);
    kernels.fill(all, 0);
    forEachTensor(
        vector,
        start,
        received,
        all,
        (sums, mine, theirs) ->
            kernels.launch(
                new AdasumKernels.PairSums(
                    mine.count(), upper ? theirs : mine, upper ? mine : theirs, sums)));
    return all;
  }

  private void combine(
      FusedTensors vector, long start, Tensor received, boolean upper, Tensor all) {
    forEachTensor(
        vector,
        start,
        received,
        all,
        (sums, mine, theirs) ->
            kernels.launch(
                new AdasumKernels.CombinePair(mine.count(), sums, upper ? 1 : 0, theirs, mine)));
  }

  /** Visits the part of each tensor that lies in the piece at {@code start}. */
  private static void forEachTensor(
      FusedTensors vector, long start, Tensor received, Tensor sums, PartVisitor visitor) {
    long[] ends = vector.ends();
    for (int i = 0; i < ends.length; i++) {
      long from = Math.max(start, i == 0 ? 0 : ends[i - 1]);
      long count = Math.min(start + received.count(), ends[i]) - from;
      if (count > 0) {
        visitor.visit(
            sums.slice((long) SUMS * i, SUMS),
            vector.values().slice(from, count),
            received.slice(from - start, count));
      }
    }
  }
}
