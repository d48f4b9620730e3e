package io.gradring.ml.family.tree;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.Tensors;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Owns what one fit keeps for each binned row: its node in the trees that have it, its target and
 * prediction.
 */
final class RowStates implements Closeable {
  /** What one pass needs of a tree. Its histograms lie in so many words from the first on. */
  record Tables(int tree, int nodes, Tensor routes, Tensor slots, long first, long words) {}

  /** The weighted sums over all ranks' rows. */
  record Totals(double squaredTargets, double loss, double validationLoss) {}

  /** A tree's sample of a chunk; see {@link TreeKernels}. */
  private record Members(Pages.Page page, int count) {
    void update(Consumer<Tensor> change) {
      page.update(bytes -> change.accept(bytes.as(DataType.INT64, count)));
    }
  }

  /** Draws are sorted by tree for so many rows at a time, which stay in the cache. */
  private static final int TILE_DRAWS = 1 << 15;

  private final InternalCommunicator communicator;
  private final Kernels kernels;
  private final BinnedRows rows;
  private final TreeSettings settings;
  private final int classes;
  private final boolean boosts;

  /** A regression's targets, and for boosting the predictions after them. */
  private final int numbersOfRow;

  private final Pages memberPages;
  private final Pages numberPages;
  private final List<List<Members>> members = new ArrayList<>();
  private final List<Pages.Page> numbers = new ArrayList<>();
  private final ScratchTensor routes;
  private final ScratchTensor values;
  private final DeviceTensor totals;

  RowStates(
      InternalCommunicator communicator,
      Pages.Room room,
      BinnedRows rows,
      TreeSettings settings,
      int classes,
      boolean boosts) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.rows = rows;
    this.settings = settings;
    this.classes = classes;
    this.boosts = boosts;
    this.numbersOfRow = classes > 0 ? 0 : boosts ? 2 : 1;
    this.memberPages = room.newKind();
    this.numberPages = room.newKind();
    this.routes = communicator.newScratch();
    this.values = communicator.newScratch();
    this.totals = communicator.tensor(DataType.FLOAT64, 4);
  }

  /** Puts all rows in the roots, as often as the trees' samples have them for this seed. */
  void drawBags(long seed) {
    RowDraws draws = RowDraws.ofBags(rows.stretches, settings, seed);
    for (int index = 0; index < rows.chunks.size(); index++) {
      BinnedChunk chunk = rows.chunks.get(index);
      byte[][] counts = draw(chunk, draws);
      if (index == members.size()) {
        members.add(new ArrayList<>());
      }
      long[] own = new long[chunk.rows()];
      for (int tree = 0; tree < counts.length; tree++) {
        store(members.get(index), tree, own, listMembers(counts[tree], own));
      }
    }
  }

  /** Makes the labels a regression's targets. This is a collective call. */
  Totals targetLabels() {
    kernels.fill(totals, 0);
    for (BinnedChunk chunk : rows.chunks) {
      long count = (long) numbersOfRow * chunk.rows();
      numbers.add(
          numberPages.add(
              count * Double.BYTES,
              memory -> {
                Tensor all = memory.as(DataType.FLOAT64, count);
                kernels.fill(all, 0);
                setTargets(chunk, chunk.read(), TreeLoss.LABEL, all, null);
              }));
    }
    return sumTotals();
  }

  /**
   * Adds a finished tree to the predictions, and makes the loss's negative gradient the targets.
   * All training rows are then in the next tree's root. This is a collective call.
   */
  Totals boost(GrowingTree tree, double weight, TreeLoss loss) {
    int[] table = tree.routes();
    DeviceTensor rules = routes.of(DataType.INT32, table.length);
    DeviceTensor leaves = values.of(DataType.FLOAT64, tree.nodes());
    rules.queueCopyFrom(table);
    leaves.queueCopyFrom(tree.values(weight));
    kernels.fill(totals, 0);
    for (int index = 0; index < rows.chunks.size(); index++) {
      BinnedChunk chunk = rows.chunks.get(index);
      BinnedChunk.View view = chunk.read();
      int n = chunk.rows();
      Members nodes = members.get(index).get(0);
      numbers
          .get(index)
          .update(
              memory -> {
                Tensor all = memory.as(DataType.FLOAT64, 2L * n);
                Tensor predictions = all.slice(n, n);
                nodes.update(
                    own -> {
                      route(view, tree.nodes(), rules, own);
                      kernels.launch(
                          new TreeKernels.AddLeaves(
                              n, leaves, chunk.trains() ? 1 : 0, own, predictions));
                    });
                setTargets(chunk, view, loss, all, predictions);
              });
    }
    return sumTotals();
  }

  /** Takes the training rows to the trees' newest nodes, and adds them to those nodes' bins. */
  void addHistograms(List<Tables> trees, Tensor lists, FixedPoint scales, Tensor histograms) {
    for (int index = 0; index < rows.chunks.size() && rows.chunks.get(index).trains(); index++) {
      int n = rows.chunks.get(index).rows();
      BinnedChunk.View view = rows.chunks.get(index).read();
      Tensor targets =
          classes > 0 ? view.labels() : numbers.get(index).read().as(DataType.FLOAT64, n);
      for (Tables tree : trees) {
        members
            .get(index)
            .get(tree.tree)
            .update(
                own ->
                    kernels.launch(
                        new TreeKernels.AddHistograms(
                            own.count(),
                            n,
                            rows.bins.columns(),
                            rows.bins.entryBytes,
                            view.starts(),
                            view.bins(),
                            rows.firstBins,
                            rows.zeroBins,
                            route(view, tree.nodes, tree.routes, own),
                            tree.slots,
                            lists,
                            targets,
                            view.weights(),
                            classes,
                            SplitSearch.wordsOfBin(classes, view.weights() != null),
                            scales.weight(),
                            scales.sum(),
                            scales.square(),
                            tree.first,
                            tree.words,
                            histograms)));
      }
    }
  }

  @Override
  public void close() throws IOException {
    try (memberPages;
        numberPages) {
      routes.close();
      values.close();
      totals.close();
    }
  }

  /** Returns how many there are. Boosting predicts for all rows, and so keeps those not drawn. */
  private int listMembers(byte[] counts, long[] into) {
    int least = boosts ? 0 : 1;
    int count = 0;
    for (int row = 0; row < counts.length; row++) {
      into[count] = TreeKernels.inRoot(row, counts[row]);
      count += (least - 1 - counts[row]) >>> 31;
    }
    // No page is empty. A member of no count adds nothing.
    return Math.max(1, count);
  }

  private void store(List<Members> trees, int tree, long[] own, int count) {
    Consumer<DeviceTensor> fill = bytes -> bytes.as(DataType.INT64, count).copyFromStartOf(own);
    if (tree == trees.size()) {
      trees.add(new Members(memberPages.add((long) Long.BYTES * count, fill), count));
    } else {
      trees.get(tree).page.update(fill);
    }
  }

  /** By tree and row. */
  private byte[][] draw(BinnedChunk chunk, RowDraws draws) {
    int trees = settings.treesAtOnce();
    byte[][] counts = new byte[trees][chunk.rows()];
    int tileRows = Math.max(1, TILE_DRAWS / trees);
    byte[] tile = new byte[tileRows * trees];
    for (int first = 0; chunk.trains() && first < chunk.rows(); first += tileRows) {
      int some = Math.min(tileRows, chunk.rows() - first);
      draws.next(tile, some);
      for (int tree = 0; tree < trees; tree++) {
        for (int row = 0; row < some; row++) {
          counts[tree][first + row] = tile[row * trees + tree];
        }
      }
    }
    return counts;
  }

  /** Returns the members. */
  private Tensor route(BinnedChunk.View view, int nodes, Tensor table, Tensor own) {
    long ruleInts = (long) GrowingTree.RULE_INTS * nodes;
    if (nodes > 1) {
      kernels.launch(
          new TreeKernels.RouteRows(
              own.count(),
              view.labels().count(),
              rows.bins.columns(),
              rows.bins.entryBytes,
              view.starts(),
              view.bins(),
              rows.firstBins,
              rows.zeroBins,
              table.slice(0, ruleInts),
              table.slice(ruleInts, table.count() - ruleInts),
              own));
    }
    return own;
  }

  private void setTargets(
      BinnedChunk chunk,
      BinnedChunk.View view,
      TreeLoss loss,
      Tensor all,
      @Nullable Tensor predictions) {
    kernels.launch(
        new TreeKernels.SetTargets(
            chunk.rows(),
            loss.code,
            rows.labelCentre,
            view.labels(),
            view.weights(),
            predictions,
            all.slice(0, chunk.rows()),
            totals.slice(chunk.trains() ? 0 : 2, 2)));
  }

  private Totals sumTotals() {
    communicator.allReduceOnStream(totals, Op.SUM);
    double[] sums = Tensors.toDoubles(totals);
    return new Totals(sums[0], sums[1], sums[3]);
  }
}
