package io.gradring.ml.feature;

import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.trees.TreeNode;

/** These methods as Spark has them under Scala 2.12. To implement this gives a class both forms. */
interface Scala212Node {
  scala.collection.Seq<Expression> children();

  TreeNode<Expression> withNewChildrenInternal(scala.collection.IndexedSeq<Expression> children);
}
