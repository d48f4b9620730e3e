package io.gradring.ml;

import io.gradring.ml.param.EarlyUid;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.RegressionModel;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWriter;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** What a {@link CustomRegression} fits. Loading it needs Gradring's jar and the loss's class. */
public final class CustomRegressionModel extends RegressionModel<Vector, CustomRegressionModel>
    implements MLWritable {
  private static final long serialVersionUID = 1;
  private static final int FORMAT_VERSION = 1;

  private final String uid;
  private final Param<Loss> loss;
  private Vector coefficients = Vectors.zeros(0);
  private double intercept;
  private double[] objectiveHistory = new double[0];

  /** Spark's reader calls this. */
  public CustomRegressionModel(String uid) {
    this(EarlyUid.announce(uid));
  }

  private CustomRegressionModel(EarlyUid early) {
    this.uid = early.value;
    this.loss = LossParam.of(this);
  }

  public static MLReader<CustomRegressionModel> read() {
    return new Reader();
  }

  public static CustomRegressionModel load(String path) {
    return read().load(path);
  }

  @Override
  public String uid() {
    return EarlyUid.or(uid);
  }

  public Param<Loss> loss() {
    return loss;
  }

  public Loss getLoss() {
    return getOrDefault(loss);
  }

  public Vector coefficients() {
    return coefficients;
  }

  public double intercept() {
    return intercept;
  }

  /** The objective at the start, and after each iteration. */
  public double[] objectiveHistory() {
    return objectiveHistory.clone();
  }

  @Override
  public int numFeatures() {
    return coefficients.size();
  }

  @Override
  public double predict(Vector features) {
    return getLoss().predict(features.dot(coefficients) + intercept);
  }

  @Override
  public CustomRegressionModel copy(ParamMap extra) {
    return copyValues(
            new CustomRegressionModel(uid).with(coefficients, intercept, objectiveHistory), extra)
        .setParent(parent());
  }

  @Override
  public MLWriter write() {
    return new Writer();
  }

  CustomRegressionModel with(Vector fitted, double fittedIntercept, double[] history) {
    coefficients = fitted;
    intercept = fittedIntercept;
    objectiveHistory = history;
    return this;
  }

  private final class Writer extends MLWriter {
    /** Checks that the loss can be saved, before an old model is overwritten. */
    @Override
    public void save(String path) throws IOException {
      loss.jsonEncode(getLoss());
      super.save(path);
    }

    @Override
    public void saveImpl(String path) {
      new DefaultParamsWriter(CustomRegressionModel.this).session(sparkSession()).saveImpl(path);
      StructType schema =
          new StructType()
              .add("version", "int")
              .add("coefficients", SQLDataTypes.VectorType())
              .add("intercept", "double")
              .add("objectiveHistory", SQLDataTypes.VectorType());
      Row data =
          RowFactory.create(
              FORMAT_VERSION, coefficients, intercept, Vectors.dense(objectiveHistory));
      sparkSession()
          .createDataFrame(List.of(data), schema)
          .write()
          .parquet(new Path(path, "data").toString());
    }
  }

  private static final class Reader extends MLReader<CustomRegressionModel> {
    @Override
    public CustomRegressionModel load(String path) {
      Row data = sparkSession().read().parquet(new Path(path, "data").toString()).head();
      int version = data.getInt(0);
      if (version != FORMAT_VERSION) {
        throw new IllegalArgumentException(
            "Cannot load " + path + ": it has format version " + version + ". Upgrade Gradring");
      }
      return new DefaultParamsReader<CustomRegressionModel>()
          .session(sparkSession())
          .load(path)
          .with(data.getAs(1), data.getDouble(2), data.<Vector>getAs(3).toArray());
    }
  }
}
