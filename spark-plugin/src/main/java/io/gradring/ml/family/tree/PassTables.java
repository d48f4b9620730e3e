package io.gradring.ml.family.tree;

import io.gradring.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** All that the kernels of one pass look up, in one array, so that it takes one copy. */
final class PassTables {
  private record Part(int start, int length) {
    Tensor in(Tensor all) {
      return all.slice(start, length);
    }
  }

  private record OfTree(int tree, int nodes, Part routes, Part slots, int first, int end) {}

  private final List<OfTree> trees = new ArrayList<>();
  private final IntStream.Builder derived = IntStream.builder();
  private final Part subtractions;
  private final int wordsOfBin;
  private final long pass;
  private int[] ints = new int[1024];
  private int length;
  private @Nullable ColumnList lastList;
  private int lastListStart;

  /** The nodes have their places, and come tree after tree. */
  PassTables(List<OpenNode> nodes, List<GrowingTree> growing, int wordsOfBin, long pass) {
    this.wordsOfBin = wordsOfBin;
    this.pass = pass;
    for (int from = 0, to = 0; from < nodes.size(); from = to) {
      int tree = nodes.get(from).tree;
      while (to < nodes.size() && nodes.get(to).tree == tree) {
        to++;
      }
      addTree(nodes.subList(from, to), growing.get(tree));
    }
    subtractions = add(derived.build().toArray());
    ints = Arrays.copyOf(ints, length);
  }

  /** For a node of a full level: its list, and the rules and slots of it and of one above it. */
  static long intsOfNode(int columns) {
    return ColumnList.HEADER + 2L * columns + 2 * (GrowingTree.RULE_INTS + 2);
  }

  int[] ints() {
    return ints;
  }

  List<RowStates.Tables> trees(Tensor uploaded) {
    return trees.stream()
        .map(
            own ->
                new RowStates.Tables(
                    own.tree,
                    own.nodes,
                    own.routes.in(uploaded),
                    own.slots.in(uploaded),
                    own.first,
                    own.end - own.first))
        .toList();
  }

  /** See {@link TreeKernels.SubtractHistograms}. */
  Tensor subtractions(Tensor uploaded) {
    return subtractions.in(uploaded);
  }

  @SuppressWarnings("ReferenceEquality") // Nodes with all columns share one list.
  private void addTree(List<OpenNode> nodes, GrowingTree tree) {
    int[] slots = new int[2 * tree.nodes()];
    Arrays.fill(slots, -1);
    int first = Integer.MAX_VALUE;
    int end = 0;
    for (int i = 0; i < nodes.size(); i++) {
      OpenNode node = nodes.get(i);
      OpenNode parent = node.parent;
      // A parent's histogram less one child's is the other's, where all three have one list.
      if (parent != null
          && i + 1 < nodes.size()
          && nodes.get(i + 1).parent == parent
          && parent.columns == node.columns
          && parent.pass > 0
          && parent.pass == pass - 1) {
        OpenNode sibling = nodes.get(++i);
        OpenNode larger = tree.rows(node.index) > tree.rows(sibling.index) ? node : sibling;
        node = larger == node ? sibling : node;
        derived.add(parent.place).add(node.place).add(larger.place);
      }
      if (node.columns != lastList) {
        lastList = node.columns;
        lastListStart = add(node.columns.table()).start;
      }
      slots[2 * node.index] = node.place;
      slots[2 * node.index + 1] = lastListStart;
      first = Math.min(first, node.place);
      end = Math.max(end, node.place + node.columns.bins() * wordsOfBin);
    }
    trees.add(
        new OfTree(nodes.get(0).tree, tree.nodes(), add(tree.routes()), add(slots), first, end));
  }

  private Part add(int[] values) {
    if (length + values.length > ints.length) {
      ints = Arrays.copyOf(ints, 2 * (length + values.length));
    }
    System.arraycopy(values, 0, ints, length, values.length);
    length += values.length;
    return new Part(length - values.length, values.length);
  }
}
