package io.gradring.ml.family.tree;

import org.apache.commons.lang3.ArrayUtils;
import org.jspecify.annotations.Nullable;

/** A node that waits for its histogram and its search. */
final class OpenNode {
  final int tree;
  final int index;
  final int depth;
  final @Nullable OpenNode parent;

  ColumnList columns = new ColumnList(ArrayUtils.EMPTY_INT_ARRAY, ArrayUtils.EMPTY_INT_ARRAY);

  /** The pass that has made its histogram, counted from 1, and where among that pass's it lies. */
  long pass;

  int place;

  OpenNode(int tree, int index, @Nullable OpenNode parent) {
    this.tree = tree;
    this.index = index;
    this.depth = parent == null ? 0 : parent.depth + 1;
    this.parent = parent;
  }
}
