package io.gradring.ml.family.tree;

/** What a tree is fitted to: the labels, or the negative gradient of one of boosting's losses. */
public enum TreeLoss {
  LABEL(0),
  SQUARED(1),
  ABSOLUTE(2),
  LOGISTIC(3);

  /** tree_kernels.h has the same numbers. */
  final int code;

  TreeLoss(int code) {
    this.code = code;
  }
}
