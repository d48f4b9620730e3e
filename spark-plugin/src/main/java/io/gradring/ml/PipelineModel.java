package io.gradring.ml;

import io.gradring.ml.feature.FusedTransform;
import java.util.List;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * MLlib's fitted pipeline, with MLlib's own stages, columns and errors. It scores in one step from
 * the raw columns, and is saved as MLlib's.
 */
public final class PipelineModel extends org.apache.spark.ml.PipelineModel {
  private static final long serialVersionUID = 1;

  PipelineModel(String uid, Transformer[] stages) {
    super(uid, stages);
  }

  /** The same stages, such as those of a pipeline that MLlib has fitted. */
  public static PipelineModel of(org.apache.spark.ml.PipelineModel fitted) {
    PipelineModel model = new PipelineModel(fitted.uid(), fitted.stages());
    model.setParent(fitted.parent());
    return model;
  }

  public static MLReader<org.apache.spark.ml.PipelineModel> read() {
    return AdoptingReader.of(org.apache.spark.ml.PipelineModel.read(), PipelineModel::of);
  }

  /** Opens any saved pipeline model. */
  public static PipelineModel load(String path) {
    return (PipelineModel) read().load(path);
  }

  @Override
  public MLWriter write() {
    return new org.apache.spark.ml.PipelineModel(uid(), stages()).write();
  }

  @Override
  public Dataset<Row> transform(Dataset<?> dataset) {
    transformSchema(dataset.schema());
    return FusedTransform.of(List.of(stages()), dataset);
  }

  @Override
  public PipelineModel copy(ParamMap extra) {
    return of(super.copy(extra));
  }
}
