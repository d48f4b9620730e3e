package io.gradring.ml.standin;

import io.gradring.ml.family.kmeans.KMeansPlan;
import io.gradring.ml.feature.FusedScan;
import io.gradring.ml.param.RunParams;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.rows.input.VectorStruct;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.driver.JarDistribution;
import java.util.Arrays;
import java.util.function.Supplier;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.VectorUDT;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.DatasetUtils;
import org.apache.spark.ml.util.DatasetUtils$;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;

/** See {@link StandIn}. */
public final class KMeans extends org.apache.spark.ml.clustering.KMeans
    implements StandIn, SharedParams {
  private static final long serialVersionUID = 1;
  private static final VectorUDT VECTORS = new VectorUDT();

  public KMeans() {
    this(Identifiable.randomUID("kmeans"));
  }

  public KMeans(String uid) {
    super(uid);
    RunParams.keepMllibsSeed(this);
  }

  @Override
  public KMeansModel fit(Dataset<?> data) {
    double[] centers = SparkLinkage.call("start KMeans", () -> mllibStart(data));
    io.gradring.ml.KMeans gradring = copyValues(new io.gradring.ml.KMeans(uid()), ParamMap.empty());
    Supplier<KMeansModel> fromCenters =
        () -> {
          Fit fit = new Fit(gradring, data);
          return new PreparedFit<>(fit, KMeansPlan.of(gradring, fit, centers)).runAlone();
        };
    return fitOr(() -> SparkLinkage.call("fit KMeans", fromCenters), () -> super.fit(data));
  }

  /**
   * A script's seed must give the clusters that it gave before, so MLlib draws the first centres.
   */
  private double[] mllibStart(Dataset<?> data) {
    transformSchema(data.schema());
    JarDistribution.ship(data.sparkSession().sparkContext());
    Column features =
        DatasetUtils$.MODULE$.checkNonNanVectors(
            DatasetUtils.columnToVector(data, getFeaturesCol()));
    Vector[] centers =
        new org.apache.spark.mllib.clustering.KMeans()
            .setK(getK())
            .setInitializationMode(getInitMode())
            .setInitializationSteps(getInitSteps())
            .setDistanceMeasure(getDistanceMeasure())
            .setSeed(getSeed())
            .initialize(FusedScan.rows(data.select(features), 1).map(KMeans::vectorOf).rdd());
    return Arrays.stream(centers)
        .flatMapToDouble(center -> Arrays.stream(center.toArray()))
        .toArray();
  }

  private static Vector vectorOf(InternalRow row) {
    return Vectors.fromML(VECTORS.deserialize(row.getStruct(0, VectorStruct.FIELDS)));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.clustering.KMeans(uid()));
  }
}
