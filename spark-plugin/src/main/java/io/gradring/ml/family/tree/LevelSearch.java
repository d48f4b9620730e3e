package io.gradring.ml.family.tree;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.commons.lang3.math.NumberUtils;
import org.jspecify.annotations.Nullable;

/**
 * Finds the best splits of many nodes, in any trees, with one pass over the rows. Their histograms
 * are reduce-scattered, each rank searches its share, and the ranks gather the splits.
 */
final class LevelSearch implements AutoCloseable {
  /** On the host, more histograms than this would leave the cache before they are searched. */
  private static final long MIN_PASS_BYTES = 16 << 20;

  /** A level in several passes loses its subtractions, so wide nodes get room for so many. */
  private static final int MIN_PASS_NODES = 64;

  /** A pass's histograms take at most so small a part of the heap, and of a GPU's memory. */
  private static final int MEMORY_PARTS = 16;

  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final RowStates states;
  private final int wordsOfBin;
  private final int mostBins;
  private final long maxWords;

  /** This rank's own histograms, of this pass and, for subtraction, of the one before. */
  private final List<ScratchTensor> local;

  private final ScratchTensor reduced;
  private final ScratchTensor tables;
  private final ScratchTensor splits;
  private long[] copy = new long[0];
  private long pass;
  private @Nullable Tensor previous;

  /**
   * This is a collective call.
   *
   * @param mostBins of a node's histogram
   * @param subtracts whether children have their parents' columns
   */
  LevelSearch(
      InternalCommunicator communicator,
      RowStates states,
      int wordsOfBin,
      int mostBins,
      boolean subtracts) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.states = states;
    this.wordsOfBin = wordsOfBin;
    this.mostBins = mostBins;
    MemoryLimits limits = communicator.memoryLimits();
    long memory =
        Math.min(limits.heapBytes(), limits.onHost() ? Long.MAX_VALUE : limits.freeBytes());
    long wide = subtracts ? (long) MIN_PASS_NODES * mostBins * wordsOfBin * Long.BYTES : 0;
    long[] bytes = {
      Math.min(
          NumberUtils.max(MIN_PASS_BYTES, wide, limits.residentBatchBytes()), memory / MEMORY_PARTS)
    };
    communicator.allReduce(bytes, Op.MIN);
    this.maxWords = bytes[0] / Long.BYTES;
    this.local = Stream.generate(communicator::newScratch).limit(subtracts ? 2 : 1).toList();
    this.reduced = communicator.newScratch();
    this.tables = communicator.newScratch();
    this.splits = communicator.newScratch();
  }

  /** Makes room for a level of so many nodes now, since a GPU's host waits for each allocation. */
  void reserve(long widest, int columns, Splits format) {
    // The ranks' shares are equal.
    long nodes = widest + communicator.size();
    long words = (long) Math.min((double) maxWords, (double) nodes * mostBins * wordsOfBin);
    local.forEach(own -> own.of(DataType.INT64, words));
    tables.of(DataType.INT32, Math.min(words, nodes * PassTables.intsOfNode(columns)));
    if (communicator.size() > 1) {
      reduced.of(DataType.INT64, words / communicator.size());
      splits.of(DataType.INT64, Math.min(words, nodes * format.width()));
    }
  }

  /** Fills {@code found} for nodes that come tree after tree. This is a collective call. */
  void search(
      List<OpenNode> nodes,
      List<GrowingTree> trees,
      FixedPoint scales,
      SplitSearch search,
      Splits found) {
    for (int from = 0, to = 0; from < nodes.size(); from = to) {
      long words = 0;
      while (to < nodes.size() && (to == from || words + wordsOf(nodes.get(to)) <= maxWords)) {
        words += wordsOf(nodes.get(to++));
      }
      List<OpenNode> some = nodes.subList(from, to);
      int shares = some.size() < communicator.size() ? 1 : communicator.size();
      int perShare = (some.size() + shares - 1) / shares;
      int shareWords = place(some, perShare);
      DeviceTensor histograms = build(some, trees, scales, Math.multiplyExact(shares, shareWords));
      read(sum(histograms, shares));

      int share = shares == 1 ? 0 : communicator.rank();
      Splits own = found.blank(perShare);
      for (int i = 0; i < perShare && share * perShare + i < some.size(); i++) {
        OpenNode node = some.get(share * perShare + i);
        search.search(copy, node.place - share * shareWords, node.columns, own, i);
      }
      long[] all = shares == 1 ? own.words() : gather(own.words());
      System.arraycopy(all, 0, found.words(), from * found.width(), some.size() * found.width());
    }
  }

  @Override
  public void close() {
    local.forEach(ScratchTensor::close);
    List.of(reduced, tables, splits).forEach(ScratchTensor::close);
  }

  private int wordsOf(OpenNode node) {
    return Math.multiplyExact(node.columns.bins(), wordsOfBin);
  }

  /** Gives each node its place, and returns the words of a share. */
  private int place(List<OpenNode> nodes, int perShare) {
    int shareWords = 0;
    for (int i = 0, next = 0; i < nodes.size(); i++) {
      nodes.get(i).place = i % perShare == 0 ? 0 : next;
      next = nodes.get(i).place + wordsOf(nodes.get(i));
      shareWords = Math.max(shareWords, next);
    }
    pass++;
    for (int i = 0; i < nodes.size(); i++) {
      nodes.get(i).place += i / perShare * shareWords;
      nodes.get(i).pass = pass;
    }
    return shareWords;
  }

  private DeviceTensor build(
      List<OpenNode> nodes, List<GrowingTree> trees, FixedPoint scales, int words) {
    PassTables planned = new PassTables(nodes, trees, wordsOfBin, pass);
    DeviceTensor uploaded = tables.of(DataType.INT32, planned.ints().length);
    uploaded.queueCopyFrom(planned.ints());
    DeviceTensor histograms = local.get((int) (pass % local.size())).of(DataType.INT64, words);
    kernels.fill(histograms.as(DataType.FLOAT64, words), 0);
    states.addHistograms(planned.trees(uploaded), uploaded, scales, histograms);
    Tensor places = planned.subtractions(uploaded);
    if (places.count() > 0) {
      kernels.launch(
          new TreeKernels.SubtractHistograms(
              places.count() / 3,
              wordsOf(nodes.get(0)),
              places,
              Objects.requireNonNull(previous),
              histograms));
    }
    previous = histograms;
    return histograms;
  }

  /** This rank's share of the sums. It leaves its own histograms, for their children. */
  private DeviceTensor sum(DeviceTensor histograms, int shares) {
    if (communicator.size() == 1) {
      return histograms;
    }
    DeviceTensor share = reduced.of(DataType.INT64, histograms.count() / shares);
    if (shares == 1) {
      kernels.copy(histograms, share);
      communicator.allReduceOnStream(share, Op.SUM);
    } else {
      communicator
          .scheduler()
          .onStream(
              "The sum of the histograms",
              () -> communicator.reduceScatter(histograms, share, Op.SUM));
    }
    return share;
  }

  private void read(DeviceTensor share) {
    if (copy.length < share.count()) {
      copy = new long[(int) Math.max(share.count(), Math.min(2L * copy.length, maxWords))];
    }
    share.copyToStartOf(copy);
  }

  private long[] gather(long[] own) {
    long[] all = new long[own.length * communicator.size()];
    DeviceTensor whole = splits.of(DataType.INT64, all.length);
    DeviceTensor part = whole.slice((long) communicator.rank() * own.length, own.length);
    part.queueCopyFrom(own);
    communicator
        .scheduler()
        .onStream("The gathering of the splits", () -> communicator.allGather(part, whole));
    whole.copyTo(all);
    return all;
  }
}
