package io.gradring.ml.standin;

import io.gradring.ml.family.kmeans.KMeansPlan;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.PreparedFit;
import io.gradring.spark.conf.SparkLinkage;
import java.util.Arrays;
import java.util.function.Supplier;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/** See {@link StandIn}. */
public final class KMeans extends org.apache.spark.ml.clustering.KMeans implements StandIn {
  private static final long serialVersionUID = 1;

  public KMeans() {
    this(Identifiable.randomUID("kmeans"));
  }

  public KMeans(String uid) {
    super(uid);
    // MLlib derives the default seed from the name of the class.
    setDefault(seed(), (long) getClass().getSuperclass().getName().hashCode());
  }

  @Override
  public KMeansModel fit(Dataset<?> data) {
    double[] centers = mllibStart(data);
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
    org.apache.spark.ml.clustering.KMeans start =
        copyValues(new org.apache.spark.ml.clustering.KMeans(uid()), ParamMap.empty());
    return Arrays.stream(start.setMaxIter(0).fit(data).clusterCenters())
        .flatMapToDouble(center -> Arrays.stream(center.toArray()))
        .toArray();
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.clustering.KMeans(uid()));
  }
}
