package io.gradring.ml.family.tree;

import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import io.gradring.ml.run.task.FitRecorder;
import io.gradring.ml.run.task.ModelSize;
import java.io.Closeable;
import java.io.IOException;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.Stream;

/** Grows one fit's trees: a forest's all together, and boosting's one after another. */
final class TreeGrower implements Closeable {
  /** The heaps are checked whenever the trees have grown by half, from so many nodes on. */
  private static final long FIRST_CHECKED_NODES = 1 << 16;

  /** A member has room for no more. */
  private static final int MAX_NODES_OF_TREE = 1 << (Integer.SIZE - 1 - TreeKernels.COUNT_BITS);

  /** MLlib's objects for a node, in doubles, beside its statistics. */
  private static final int NODE_NUMBERS = 6;

  /** An open node, its columns and its place in the tables. */
  private static final int WORKING_NODE_BYTES = 200;

  final RowStates states;
  final SplitLog log;

  private final FitContext context;
  private final BinnedRows rows;
  private final TreeSettings settings;
  private final int classes;
  private final NodeStack stack;
  private final LevelSearch levels;
  private final Splits format;
  private long nodes;
  private long checkedNodes = FIRST_CHECKED_NODES;

  /** {@code classes} is 0 for a regression. This is a collective call. */
  TreeGrower(
      FitContext context,
      Pages.Room room,
      BinnedRows rows,
      TreeSettings settings,
      int classes,
      boolean boosts) {
    this.context = context;
    this.rows = rows;
    this.settings = settings;
    this.classes = classes;
    this.log = new SplitLog(context.recorder());
    this.states = new RowStates(context.communicator(), room, rows, settings, classes, boosts);
    this.stack = new NodeStack(rows.bins, settings, classes);
    int perNode = settings.featuresPerNode(rows.bins.columnOf.length);
    int columns = Math.min(perNode, rows.bins.columns());
    this.levels =
        new LevelSearch(
            context.communicator(),
            states,
            SplitSearch.wordsOfBin(classes, rows.settings.weighted()),
            1 + rows.bins.mostBinsIn(columns),
            perNode >= rows.bins.columnOf.length);
    this.format = Splits.none(SplitSearch.statistics(classes), rows.bins);
    long widest = Math.min(context.summary().rows(), 1L << Math.max(0, settings.maxDepth() - 1));
    levels.reserve(widest * settings.treesAtOnce(), columns, format);
  }

  /** A forest, or one tree. Its steps are MLlib's groups of nodes, which are mostly levels. */
  List<Tree> growForest() throws BadInputException {
    states.drawBags(settings.seed());
    double squares = classes > 0 ? 0 : states.targetLabels().squaredTargets();
    FitRecorder recorder = context.recorder();
    return grow(
            settings.seed(),
            squares,
            classes > 0 ? 0 : rows.labelCentre,
            step -> {
              if (!log.has(step)) {
                recorder.countPass();
                recorder.report(step, Math.max(step, settings.maxDepth()), Double.NaN);
                log.endStep(step, stack.isEmpty());
              }
            })
        .stream()
        .map(GrowingTree::finish)
        .toList();
  }

  /**
   * Grows trees on the rows' present states and targets. This is a collective call.
   *
   * @param squares the sum of the weighted squares of the targets
   * @param centre what was taken off the targets
   */
  List<GrowingTree> grow(long seed, double squares, double centre, LongConsumer afterGroup)
      throws BadInputException {
    if (!Double.isFinite(squares * RowDraws.MAX_COUNT)) {
      throw new BadInputException("the labels are too large to be squared. Scale them down");
    }
    FixedPoint scales =
        FixedPoint.of(rows.weight, squares, settings.bootstrap() ? RowDraws.MAX_COUNT : 1);
    SplitSearch search = new SplitSearch(rows, settings, classes, scales);
    List<GrowingTree> trees =
        Stream.generate(
                () -> new GrowingTree(rows.bins, settings.impurity(), format.stats(), centre))
            .limit(settings.treesAtOnce())
            .toList();
    stack.start(trees.size(), seed);
    for (long step = 1; !stack.isEmpty(); step++) {
      List<OpenNode> group = stack.nextGroup();
      makeRoom(2L * group.size());
      Splits splits = format.blank(group.size());
      if (!log.replay(splits)) {
        levels.search(group, trees, scales, search, splits);
        log.add(splits);
      }
      for (int i = 0; i < group.size(); i++) {
        split(group.get(i), trees.get(group.get(i).tree), splits, i);
      }
      afterGroup.accept(step);
    }
    return trees;
  }

  @Override
  public void close() throws IOException {
    try (states) {
      levels.close();
    }
  }

  private void split(OpenNode node, GrowingTree tree, Splits splits, int index)
      throws BadInputException {
    if (tree.nodes() + 2 > MAX_NODES_OF_TREE) {
      throw new BadInputException(
          "a tree has more than " + MAX_NODES_OF_TREE + " nodes. Lower maxDepth");
    }
    int left = tree.apply(node.index, splits, index, node.depth < settings.maxDepth());
    if (left == 0) {
      return;
    }
    nodes += 2;
    for (int child = left; child <= left + 1; child++) {
      if (node.depth + 1 < settings.maxDepth() && !tree.isPure(child)) {
        stack.push(new OpenNode(node.tree, child, node));
      }
    }
  }

  private void makeRoom(long more) throws BadInputException {
    if (nodes + more > checkedNodes) {
      checkedNodes = (nodes + more) * 3 / 2;
      context
          .heap()
          .check(
              new ModelSize(
                  "trees that grow to about " + checkedNodes + " nodes under this maxDepth",
                  checkedNodes * (format.stats() + NODE_NUMBERS),
                  checkedNodes * WORKING_NODE_BYTES));
    }
  }
}
