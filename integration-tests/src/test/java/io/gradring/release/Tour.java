package io.gradring.release;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.Op;
import io.gradring.ml.CrossValidator;
import io.gradring.ml.GeneralizedLinearRegression;
import io.gradring.ml.KMeans;
import io.gradring.ml.LinearRegression;
import io.gradring.ml.LogisticRegression;
import io.gradring.ml.PCA;
import io.gradring.spark.Diagnosis;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.IOUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A job that visits each part of Gradring that leans on Spark's internals. */
public final class Tour {
  private Tour() {}

  /** Takes the folder of stored things, and an empty one. */
  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      reduceAcrossExecutors(spark);
      assertThat(
              IOUtils.toString(
                  URI.create(spark.sparkContext().uiWebUrl().get() + "/gradring/"), UTF_8))
          .contains("a union", "Waiting", "Executors");
      Stored.check(spark, Path.of(arguments[0]), Path.of(arguments[1]));
      fitSpilledRowsAsMllibDoes(spark);
      tuneAsMllibDoes(spark);
      Diagnosis diagnosis = Gradring.doctor(spark, 2);
      assertThat(diagnosis.isHealthy()).as("%s", diagnosis).isTrue();
      System.out.println(
          "Toured on Java " + Runtime.version().feature() + " and Spark " + spark.version());
    }
  }

  private static void reduceAcrossExecutors(SparkSession spark) {
    JavaRDD<Long> half = spark.range(0, 500, 1, 1).javaRDD();
    List<long[]> ranks =
        Gradring.on(half.union(half.map(number -> number + 500)))
            .workers(2)
            .name("a union")
            .set("spark.gradring.host.transport", "shm")
            .run(
                (comm, rows) -> {
                  long[] sum = {0};
                  rows.forEachRemaining(row -> sum[0] += row);
                  comm.allReduce(sum, Op.SUM);
                  return new long[] {
                    comm.broadcastObject(List.of(sum[0]), 1).get(0), ProcessHandle.current().pid()
                  };
                });
    assertThat(ranks).extracting(rank -> rank[0]).containsExactly(499_500L, 499_500L);
    assertThat(ranks).extracting(rank -> rank[1]).doesNotHaveDuplicates();
  }

  private static void fitSpilledRowsAsMllibDoes(SparkSession spark) {
    Dataset<Row> data = Stored.data(spark);
    spark.conf().set("spark.gradring.dataMemory", "1");
    assertThat(new LogisticRegression().setMaxIter(3).fit(data).summary().objectiveHistory())
        .containsExactly(
            new org.apache.spark.ml.classification.LogisticRegression()
                .setMaxIter(3)
                .fit(data)
                .summary()
                .objectiveHistory(),
            within(1e-9));
    assertThat(new LinearRegression().fit(data).summary().tValues())
        .containsExactly(
            new org.apache.spark.ml.regression.LinearRegression().fit(data).summary().tValues(),
            within(1e-9));
    assertThat(new PCA().setInputCol("features").setK(2).fit(data).explainedVariance().toArray())
        .containsExactly(
            new org.apache.spark.ml.feature.PCA()
                .setInputCol("features")
                .setK(2)
                .fit(data)
                .explainedVariance()
                .toArray(),
            within(1e-9));
    assertThat(new KMeans().fit(data).summary().clusterSizes()).hasSize(2).doesNotContain(0);
  }

  private static void tuneAsMllibDoes(SparkSession spark) {
    var estimator = new GeneralizedLinearRegression();
    var ours =
        new CrossValidator()
            .setEstimator(estimator)
            .setEstimatorParamMaps(new ParamMap[] {new ParamMap().put(estimator.regParam(), 0.1)})
            .setEvaluator(new RegressionEvaluator())
            .setNumFolds(2);
    var theirs =
        ours.copyValues(
            new org.apache.spark.ml.tuning.CrossValidator(ours.uid()), ParamMap.empty());
    theirs.setEstimator(
        new org.apache.spark.ml.regression.GeneralizedLinearRegression(estimator.uid()));
    Dataset<Row> data = Stored.data(spark);
    assertThat(ours.fit(data).avgMetrics())
        .containsExactly(theirs.fit(data).avgMetrics(), within(1e-9));

    // Each Scala has another signature for the fit of many maps, and both must be overridden.
    assertThat(LinearRegression.class.getMethods())
        .filteredOn(
            method ->
                method.getName().equals("fit")
                    && method.getReturnType().getSimpleName().equals("Seq")
                    && method.getParameterCount() == 2)
        .isNotEmpty()
        .allMatch(method -> method.getDeclaringClass() == LinearRegression.class);
  }
}
