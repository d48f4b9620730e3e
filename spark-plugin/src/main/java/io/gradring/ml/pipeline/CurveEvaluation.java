package io.gradring.ml.pipeline;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.feature.FusedScan;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.VectorStruct;
import io.gradring.ml.run.BlockInput;
import io.gradring.ml.run.Launcher;
import io.gradring.ml.run.RankJob;
import io.gradring.ml.run.RankRun;
import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.score.CurveArea;
import io.gradring.ml.score.Metric;
import io.gradring.spark.conf.SparkLinkage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** MLlib's binary evaluator in one pass over the rows, with the scores sorted on the ranks. */
public final class CurveEvaluation {
  private static final Logger LOG = LoggerFactory.getLogger(CurveEvaluation.class);

  /** A block has so many rows, each as its score and its weights as a positive and a negative. */
  private static final int BLOCK_ROWS = 1 << 14;

  private static final int FIELDS = 3;

  /** The heap that the sort takes for each row. */
  private static final int ROW_BYTES = 160;

  private CurveEvaluation() {}

  /** Empty if MLlib must evaluate: for its errors, or since it can sort on disk. */
  public static Optional<Double> attempt(BinaryClassificationEvaluator evaluator, Dataset<?> data) {
    return SparkLinkage.call("evaluate " + evaluator.uid(), () -> evaluate(evaluator, data));
  }

  private static Optional<Double> evaluate(
      BinaryClassificationEvaluator evaluator, Dataset<?> data) {
    Launcher launcher = Launcher.onHost(data.sparkSession(), "evaluate " + evaluator.uid());
    String weight = Metric.weightOf(evaluator);
    StructField score = field(data, evaluator.getRawPredictionCol());
    if (data.isStreaming()
        || score == null
        || !isScore(score)
        || !isNumber(field(data, evaluator.getLabelCol()))
        || (evaluator.isDefined(evaluator.weightCol()) && !isNumber(field(data, weight)))) {
      return Optional.empty();
    }
    Dataset<Row> selected =
        data.select(
            functions.col(score.name()),
            functions.col(evaluator.getLabelCol()).cast("double"),
            weight == null ? functions.lit(1.0) : functions.col(weight).cast("double"));
    JavaRDD<Object[]> blocks =
        FusedScan.rows(selected, FIELDS)
            .mapPartitions(new Packing(!score.dataType().equals(DataTypes.DoubleType)));
    try {
      return Optional.of(
          launcher.run(
              Launcher.Work.ofPasses("BinaryClassificationEvaluator", 1),
              new Sorting(CurveArea.of(evaluator, CurveArea.Score.RAW)),
              new BlockInput(selected, blocks, new Measure())));
    } catch (BadInputException refused) {
      LOG.warn(
          "MLlib evaluates {}, since Gradring cannot: {}", evaluator.uid(), refused.getMessage());
      return Optional.empty();
    }
  }

  private static @Nullable StructField field(Dataset<?> data, @Nullable String name) {
    return ArrayUtils.contains(data.columns(), name) ? data.schema().apply(name) : null;
  }

  private static boolean isNumber(@Nullable StructField field) {
    return field != null && field.dataType() instanceof NumericType;
  }

  private static boolean isScore(StructField field) {
    return field.dataType().equals(SQLDataTypes.VectorType())
        ? Set.of(-1, 2).contains(AttributeGroup.fromStructField(field).size())
        : field.dataType().equals(DataTypes.DoubleType);
  }

  /** A bad row has NaN for its weights. */
  private record Packing(boolean vectors)
      implements FlatMapFunction<Iterator<InternalRow>, Object[]> {
    @Override
    public Iterator<Object[]> call(Iterator<InternalRow> rows) {
      VectorBuffer vector = new VectorBuffer();
      return new Iterator<>() {
        @Override
        public boolean hasNext() {
          return rows.hasNext();
        }

        @Override
        public Object[] next() {
          double[] block = new double[FIELDS * BLOCK_ROWS];
          int at = 0;
          for (; at < block.length && rows.hasNext(); at += FIELDS) {
            if (!pack(rows.next(), vector, block, at)) {
              block[at + 1] = Double.NaN;
            }
          }
          return new Object[] {at < block.length ? Arrays.copyOf(block, at) : block};
        }
      };
    }

    private boolean pack(InternalRow row, VectorBuffer vector, double[] block, int at) {
      if (row.anyNull()) {
        return false;
      } else if (vectors) {
        vector.read(row.getStruct(0, VectorStruct.FIELDS));
        vector.makeDense();
      }
      double weight = row.getDouble(2);
      block[at] = vectors ? vector.values[1] : row.getDouble(0);
      block[at + (row.getDouble(1) > 0.5 ? 1 : 2)] = weight;
      return weight >= 0 && Double.isFinite(weight) && (!vectors || vector.size > 1);
    }
  }

  private record Measure() implements BlockInput.Measure {
    @Override
    public InputSize of(Object[] block) {
      long rows = ((double[]) block[0]).length / FIELDS;
      return new InputSize(rows, rows * FIELDS * Double.BYTES, 1, 1, 1);
    }
  }

  private record Sorting(CurveArea metric) implements RankJob<Double> {
    @Override
    public Double run(RankRun rank, Iterator<Object[]> blocks) throws BadInputException {
      InternalCommunicator communicator = rank.communicator();
      long room = Runtime.getRuntime().maxMemory() / 2 / communicator.processSize() / ROW_BYTES;
      List<double[]> kept = new ArrayList<>();
      long rows = 0;
      while (rows <= room && blocks.hasNext()) {
        kept.add((double[]) blocks.next()[0]);
        rows += kept.get(kept.size() - 1).length / FIELDS;
      }
      BadInputException.agree(
          communicator, rows > room ? "the scores do not fit half of the workers' heaps" : "");
      double[][] columns = new double[FIELDS][(int) rows];
      int row = 0;
      boolean bad = false;
      for (double[] block : kept) {
        for (int at = 0; at < block.length; at += FIELDS, row++) {
          columns[0][row] = block[at];
          columns[1][row] = block[at + 1];
          columns[2][row] = block[at + 2];
          bad |= Double.isNaN(block[at + 1]);
        }
      }
      kept.clear();
      BadInputException.agree(communicator, bad ? "a row has a null or a bad weight" : "");
      long[] all = {rows};
      communicator.allReduce(all, Op.SUM);
      if (all[0] == 0) {
        throw new BadInputException("the data is empty");
      }
      return metric.over(communicator, columns[0], columns[1], columns[2]);
    }
  }
}
