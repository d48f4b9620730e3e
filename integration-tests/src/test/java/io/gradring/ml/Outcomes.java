package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.feature.ImputerModel;
import org.apache.spark.ml.feature.MaxAbsScalerModel;
import org.apache.spark.ml.feature.MinMaxScalerModel;
import org.apache.spark.ml.feature.OneHotEncoderModel;
import org.apache.spark.ml.feature.StandardScalerModel;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Compares what Gradring's pipelines give with what MLlib's do. */
final class Outcomes {
  private Outcomes() {}

  /** The result, or the class and message of the root cause of its failure. */
  static Object of(Supplier<?> work) {
    try {
      return work.get();
    } catch (Exception | AssertionError failure) {
      return ExceptionUtils.getRootCauseMessage(failure);
    }
  }

  /** Numbers may differ by {@code tolerance} of their size. */
  static void assertAlike(Object found, Object expected, double tolerance) {
    if (expected instanceof Double number && Double.isFinite(number)) {
      assertThat((Double) found)
          .isCloseTo(number, within(tolerance * Math.max(1, Math.abs(number))));
    } else if (expected instanceof List<?> list && found instanceof List<?> own) {
      assertThat(own).hasSameSizeAs(list);
      for (int i = 0; i < list.size(); i++) {
        assertAlike(own.get(i), list.get(i), tolerance);
      }
    } else if (expected instanceof Row || expected instanceof Vector) {
      assertAlike(parts(found), parts(expected), tolerance);
    } else if (expected instanceof Transformer stage) {
      Transformer own = (Transformer) found;
      assertThat(own).isExactlyInstanceOf(stage.getClass());
      assertThat(own.uid()).isEqualTo(stage.uid());
      assertAlike(parts(own), parts(stage), tolerance);
    } else {
      assertThat(found).isEqualTo(expected);
    }
  }

  static Object scores(Transformer model, Dataset<Row> rows) {
    return Outcomes.of(
        () -> {
          Dataset<Row> scored = model.transform(rows);
          return List.of(scored.schema().json(), scored.coalesce(1).collectAsList());
        });
  }

  static List<Transformer> stages(Model<?> model) {
    return List.of(((org.apache.spark.ml.PipelineModel) model).stages());
  }

  private static List<?> parts(Object value) {
    if (value instanceof Row row) {
      return IntStream.range(0, row.size()).mapToObj(row::get).toList();
    } else if (value instanceof Vector vector) {
      return Arrays.stream(vector.toArray()).boxed().toList();
    } else if (value instanceof org.apache.spark.ml.PipelineModel pipeline) {
      return List.of(pipeline.stages());
    } else if (value instanceof StringIndexerModel model) {
      return List.of(model.labelsArray());
    } else if (value instanceof OneHotEncoderModel model) {
      return List.of(model.categorySizes());
    } else if (value instanceof ImputerModel model) {
      return List.of(model.surrogateDF().schema(), model.surrogateDF().first());
    } else if (value instanceof StandardScalerModel model) {
      return List.of(model.mean(), model.std());
    } else if (value instanceof MinMaxScalerModel model) {
      return List.of(model.originalMin(), model.originalMax());
    } else if (value instanceof MaxAbsScalerModel model) {
      return List.of(model.maxAbs());
    } else if (value instanceof LogisticRegressionModel model) {
      return List.of(model.numClasses(), Vectors.dense(Fits.numbers(model)));
    }
    return List.of();
  }
}
