package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A fit resumes from its own checkpoints, and from no other fit's. The oracle is a fit with no
 * folder.
 */
class FitIdentityIT {
  /** With it, 0.1.0's checksum of the rows misses the change of sign. */
  private static final long COLLIDING_SEED = 2;

  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2).set("spark.gradring.backend", "host"));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @ParameterizedTest
  @CsvSource({"adam, 0.008", "sgd, 0.5", "gd, 0.03"})
  void estimatorAndModelReportTheStepSizeThatIsUsed(String solver, double step) throws IOException {
    Dataset<Row> data = Data.frame(spark, Fits.rows(60, 1), 2);
    MultilayerPerceptronClassifier estimator = Fits.perceptron(solver).setMaxIter(3);
    var model = estimator.fit(data);
    estimator.save(folder + "/estimator");
    model.save(folder + "/model");

    assertThat(
            List.of(
                estimator.getStepSize(),
                model.getStepSize(),
                MultilayerPerceptronClassifier.load(folder + "/estimator").getStepSize(),
                MultilayerPerceptronClassificationModel.load(folder + "/model").getStepSize()))
        .containsOnly(step);
    assertThat(estimator.explainParam(estimator.stepSize())).contains("default: " + step);
    assertThat(estimator.copy(ParamMap.empty()).setSolver("gd").getStepSize()).isEqualTo(0.03);
    assertThat(estimator.setStepSize(step).fit(data).weights()).isEqualTo(model.weights());
  }

  @Test
  void anotherStepSizeIsAnotherFit() {
    Dataset<Row> data = Data.frame(spark, Fits.rows(60, 1), 2);
    MultilayerPerceptronClassifier estimator = Fits.perceptron("adam").setMaxIter(3);
    Fits.numbers(checkpointed(estimator), data);
    assertIsFresh(estimator.setStepSize(0.03), data, "0.03");
  }

  @Test
  void anotherFormOfAdasumIsAnotherFit() {
    Dataset<Row> data = Data.frame(spark, Fits.rows(60, 1), 2);
    MultilayerPerceptronClassifier estimator =
        Fits.perceptron("sgd").setReduce("adasum").setMaxIter(3);
    Fits.numbers(checkpointed(estimator), data);
    spark.conf().set("spark.gradring.adasum", "hierarchical");
    try {
      assertIsFresh(estimator, data, "hierarchical");
    } finally {
      spark.conf().unset("spark.gradring.adasum");
    }
  }

  @Test
  void rowsWithAnotherSignAreOtherRows() {
    List<Row> rows = Fits.rows(200, COLLIDING_SEED);
    LogisticRegression estimator = new LogisticRegression().setMaxIter(3);
    Fits.numbers(checkpointed(estimator), Data.frame(spark, rows, 2));
    assertIsFresh(
        estimator,
        Data.frame(spark, rows.stream().map(Fits::withLastFeatureNegated).toList(), 2),
        "negated");
  }

  @Test
  void theSameRowsInAnotherOrderAndFormResume() {
    List<Row> rows = Fits.rows(60, 1);
    Estimator<?> estimator = checkpointed(new LogisticRegression().setMaxIter(3));
    Fits.numbers(estimator, Data.frame(spark, rows, 2));
    Collections.reverse(rows);
    rows.replaceAll(
        row -> RowFactory.create(row.get(0), row.<Vector>getAs(1).toSparse(), row.get(2)));
    Fits.numbers(estimator, Data.frame(spark, rows, 3));
    assertThat(folder.toFile().list()).hasSize(1);
  }

  @Test
  void aCopyKeepsTheInitialModel() {
    Dataset<Row> data = Data.frame(spark, Fits.rows(60, 1), 2);
    LogisticRegression estimator = new LogisticRegression().setMaxIter(1);
    estimator.setInitialModel(estimator.fit(data));
    assertThat(Fits.numbers(estimator.copy(ParamMap.empty()), data))
        .isEqualTo(Fits.numbers(estimator, data));
  }

  @Tag("slow")
  @ParameterizedTest
  @MethodSource("io.gradring.ml.Fits#all")
  void eachParameterInTurnGivesAFreshFit(Estimator<?> plain) {
    Dataset<Row> data =
        Data.frame(spark, Fits.rows(60, 1), 2)
            .withColumn("held", functions.expr("weight = 1"))
            .withColumn("other_label", functions.expr("1 - label"))
            .withColumn(
                "other_features",
                functions
                    .udf(
                        (UDF1<Vector, Vector>)
                            x -> Vectors.dense(x.apply(1), x.apply(0), x.apply(2)),
                        SQLDataTypes.VectorType())
                    .apply(functions.col("features")))
            .cache();
    Estimator<?> estimator = Fits.with(Fits.with(plain, "maxIter", 3), "numWorkers", 2);
    double[] stored = Fits.numbers(checkpointed(estimator), data);
    for (Param<?> param : estimator.params()) {
      String name = param.name();
      if (name.equals("numWorkers")) {
        assertThat(Fits.numbers(checkpointed(Fits.with(estimator, name, 1)), data))
            .as("other workers resume")
            .containsExactly(stored, within(1e-9));
      } else if (!name.equals("checkpointDir")) {
        assertIsFresh(Fits.with(estimator, name, Fits.otherValue(estimator, name)), data, name);
      }
    }
  }

  private void assertIsFresh(Estimator<?> estimator, Dataset<Row> data, String change) {
    double[] fresh;
    try {
      fresh = Fits.numbers(estimator, data);
    } catch (IllegalArgumentException refusal) {
      assertThatIllegalArgumentException()
          .as(change)
          .isThrownBy(() -> checkpointed(estimator).fit(data))
          .withMessage(refusal.getMessage());
      return;
    }
    assertThat(Fits.numbers(checkpointed(estimator), data))
        .as(change)
        .containsExactly(fresh, within(1e-9));
  }

  private Estimator<?> checkpointed(Estimator<?> estimator) {
    Estimator<?> copy = Fits.with(estimator, "checkpointDir", folder.toString());
    return copy.isSet(copy.getParam("checkpointInterval"))
        ? copy
        : Fits.with(copy, "checkpointInterval", 1);
  }
}
