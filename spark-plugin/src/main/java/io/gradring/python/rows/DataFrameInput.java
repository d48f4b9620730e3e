package io.gradring.python.rows;

import io.gradring.spark.input.RunInput;
import io.gradring.spark.slots.ScalaLists;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;

/**
 * DataFrames as the input of Python workers.
 *
 * @param split whether the only one makes two inputs: its rows whose last column is false, and true
 */
public record DataFrameInput(List<Dataset<?>> frames, boolean split) {
  /** One for each input. */
  public List<StructType> schemas() {
    return frames.stream()
        .flatMap(frame -> Collections.nCopies(split ? 2 : 1, frame.schema()).stream())
        .toList();
  }

  /** It may run the queries' earlier stages. */
  public RunInput<byte[]> blocks(SparkContext context) {
    return IntStream.range(0, frames.size())
        .mapToObj(input -> blocks(frames.get(input), input, split))
        .reduce(JavaRDD::union)
        .map(RunInput::ofImmutable)
        .orElseGet(() -> RunInput.none(context));
  }

  private static JavaRDD<byte[]> blocks(Dataset<?> data, int input, boolean split) {
    Dataset<?> ordered = hasChanceOrder(data) ? sortedByHash(data) : data;
    StructType schema = data.schema();
    return ordered
        .queryExecution()
        .toRdd()
        .toJavaRDD()
        .mapPartitions(rows -> new RowBlocks(rows, schema, input, split));
  }

  private static Dataset<?> sortedByHash(Dataset<?> data) {
    // The columns' own names may need quotes.
    String[] names =
        IntStream.range(0, data.columns().length).mapToObj(i -> "c" + i).toArray(String[]::new);
    Column[] columns = Arrays.stream(names).map(functions::col).toArray(Column[]::new);
    return names.length == 0
        ? data
        : data.toDF(names).sortWithinPartitions(functions.xxhash64(columns));
  }

  /** A shuffle gives rows as they arrive, and so in another order in each attempt. */
  private static boolean hasChanceOrder(Dataset<?> data) {
    SparkPlan plan = data.queryExecution().executedPlan();
    return contains(
            plan instanceof AdaptiveSparkPlanExec adaptive ? adaptive.initialPlan() : plan,
            ShuffleExchangeLike.class)
        && !contains(data.queryExecution().optimizedPlan(), Sort.class);
  }

  private static boolean contains(TreeNode<?> plan, Class<?> step) {
    return step.isInstance(plan)
        || ScalaLists.<TreeNode<?>>call(plan, "children").stream()
            .anyMatch(child -> contains(child, step));
  }
}
