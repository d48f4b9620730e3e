package io.gradring.ml.standin;

import org.apache.spark.ml.clustering.KMeansModel;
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
    return fitWith(new io.gradring.ml.KMeans(uid()), data, () -> super.fit(data));
  }

  @Override
  public MLWriter write() {
    return writeAs(new org.apache.spark.ml.clustering.KMeans(uid()));
  }
}
