package io.gradring.ml.family.tree;

import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.util.random.XORShiftRandom;
import scala.Tuple2;

/**
 * Gives out open nodes in MLlib's groups, and draws their features. One generator serves all trees,
 * so a forest depends on the very order of its nodes.
 */
final class NodeStack {
  private final Deque<OpenNode> stack = new ArrayDeque<>();
  private final Bins bins;
  private final int classes;
  private final int perNode;
  private final long maxBytes;
  private final Random seeds;
  private final XORShiftRandom random = new XORShiftRandom(0);
  private final ColumnList all;
  private final long allBytes;

  NodeStack(Bins bins, TreeSettings settings, int classes) {
    this.bins = bins;
    this.classes = classes;
    this.perNode = settings.featuresPerNode(bins.columnOf.length);
    this.maxBytes = (long) settings.maxMemoryInMb() << 20;
    this.seeds = new Random(0);
    int[] features = IntStream.range(0, bins.columnOf.length).toArray();
    this.all = ColumnList.of(features, bins);
    this.allBytes = bytesOf(features);
  }

  /** Begins with the roots of so many trees. */
  void start(int trees, long seed) {
    seeds.setSeed(seed);
    for (int tree = 0; tree < trees; tree++) {
      push(new OpenNode(tree, 0, null));
    }
  }

  void push(OpenNode node) {
    stack.push(node);
  }

  boolean isEmpty() {
    return stack.isEmpty();
  }

  /** The nodes that fit {@code maxMemoryInMB}, tree after tree, in the order that MLlib splits. */
  List<OpenNode> nextGroup() {
    Map<Integer, List<OpenNode>> byTree = new LinkedHashMap<>();
    for (long used = 0; !stack.isEmpty(); ) {
      int[] features = perNode < bins.columnOf.length ? drawFeatures() : null;
      long bytes = features == null ? allBytes : bytesOf(features);
      if (used > 0 && used + bytes > maxBytes) {
        // The node gets another draw in the next group.
        break;
      }
      used += bytes;
      OpenNode node = stack.pop();
      node.columns = features == null ? all : ColumnList.of(features, bins);
      byTree.computeIfAbsent(node.tree, tree -> new ArrayList<>()).add(node);
    }
    List<OpenNode> group = new ArrayList<>();
    inScalasOrder(byTree.keySet()).forEach(tree -> group.addAll(byTree.get(tree)));
    return group;
  }

  /** A reservoir sample. */
  private int[] drawFeatures() {
    random.setSeed(seeds.nextLong());
    int[] features = new int[perNode];
    for (int feature = 0; feature < bins.columnOf.length; feature++) {
      int place = feature < perNode ? feature : (int) (random.nextDouble() * (feature + 1));
      if (place < perNode) {
        features[place] = feature;
      }
    }
    return features;
  }

  private long bytesOf(int[] features) {
    long count = 0;
    for (int feature : features) {
      count += bins.mllibBins(feature, classes);
    }
    return count * (classes < 2 ? Impurity.MOMENTS : classes) * Double.BYTES;
  }

  /** MLlib keeps the trees in a mutable map, and then walks an immutable copy of that. */
  private static List<Integer> inScalasOrder(Set<Integer> trees) {
    if (trees.size() == 1) {
      return List.copyOf(trees);
    }
    var mutable = new scala.collection.mutable.HashMap<Integer, Integer>();
    trees.forEach(tree -> mutable.put(tree, tree));
    return ScalaLists.<Tuple2<Integer, Integer>>call(
            scala.collection.immutable.Map$.MODULE$,
            "apply",
            ScalaLists.of(ScalaLists.toJava(mutable)))
        .stream()
        .map(Tuple2::_1)
        .toList();
  }
}
