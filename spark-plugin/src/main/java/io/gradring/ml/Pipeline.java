package io.gradring.ml;

import io.gradring.ml.pipeline.PipelineFit;
import java.util.List;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/**
 * MLlib's pipeline. It reads the raw columns once, and fits the feature stages that it knows, and
 * one of Gradring's estimators after them, in one run. Any other stage has its own {@code fit}.
 */
public final class Pipeline extends org.apache.spark.ml.Pipeline implements PipelineFit.Assembling {
  private static final long serialVersionUID = 1;

  public Pipeline() {
    this(Identifiable.randomUID("pipeline"));
  }

  public Pipeline(String uid) {
    super(uid);
  }

  public static MLReader<org.apache.spark.ml.Pipeline> read() {
    return AdoptingReader.of(org.apache.spark.ml.Pipeline.read(), Pipeline::of);
  }

  /** Also opens what MLlib's pipeline saved. */
  public static Pipeline load(String path) {
    return (Pipeline) read().load(path);
  }

  /** It is saved as MLlib's pipeline, with its stages as they are. */
  @Override
  public MLWriter write() {
    return asMllib().write();
  }

  @Override
  public PipelineModel fit(Dataset<?> dataset) {
    transformSchema(dataset.schema());
    return modelOf(PipelineFit.fit(List.of(getStages()), dataset));
  }

  /** This method is internal, and may change in any release. */
  @Override
  public PipelineModel modelOf(List<Transformer> stages) {
    PipelineModel model = new PipelineModel(uid(), stages.toArray(Transformer[]::new));
    model.setParent(this);
    return model;
  }

  @Override
  public Pipeline copy(ParamMap extra) {
    return of(super.copy(extra));
  }

  org.apache.spark.ml.Pipeline asMllib() {
    return copyValues(new org.apache.spark.ml.Pipeline(uid()), ParamMap.empty());
  }

  private static Pipeline of(org.apache.spark.ml.Pipeline mllib) {
    return mllib.copyValues(new Pipeline(mllib.uid()), ParamMap.empty());
  }

  // The rest only narrow the return type, so that a chain of calls keeps these classes.

  @Override
  public Pipeline setStages(PipelineStage[] value) {
    return (Pipeline) super.setStages(value);
  }

  @Override
  public PipelineModel fit(Dataset<?> dataset, ParamMap paramMap) {
    return copy(paramMap).fit(dataset);
  }
}
