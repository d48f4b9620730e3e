package io.gradring.cli.pipeline;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.cli.io.table.Feature;
import io.gradring.ml.feature.FusedTransform;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.classification.ProbabilisticClassificationModel;
import org.apache.spark.ml.feature.IndexToString;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * What {@code --pipeline} names: a {@code PipelineModel}, and in its folder a file that says which
 * columns it reads.
 *
 * @param classes the label of each probability; empty unless the model classifies
 */
public record TablePipeline(PipelineModel model, List<Feature> features, List<String> classes) {
  private static final String FILE = "gradring-columns.json";
  private static final int VERSION = 1;

  /**
   * The stored format, which later releases must read.
   *
   * @param zeroBased whether the LIBSVM indices of its data counted from 0
   */
  public record Description(
      int version,
      List<Feature> features,
      List<String> classes,
      @JsonInclude(JsonInclude.Include.NON_DEFAULT) boolean zeroBased) {}

  /** Leaves {@code trained} as it is. */
  public static TablePipeline of(FeatureEncoder encoder, Model<?> trained, List<String> classes) {
    Transformer model = trained.copy(ParamMap.empty());
    List<Transformer> stages = new ArrayList<>(encoder.stages());
    stages.add(model);
    if (model instanceof PCAModel pca) {
      pca.setInputCol(encoder.outputColumn()).setOutputCol(ColumnNames.COMPONENTS);
    } else {
      model.set("featuresCol", encoder.outputColumn());
    }
    if (!classes.isEmpty()) {
      String index = ColumnNames.inner("class");
      model.set("predictionCol", index);
      model.set("rawPredictionCol", ColumnNames.inner("margins"));
      stages.add(
          new IndexToString()
              .setLabels(classes.toArray(String[]::new))
              .setInputCol(index)
              .setOutputCol(ColumnNames.PREDICTION));
    }
    return new TablePipeline(
        new PipelineModel(Identifiable.randomUID("pipeline"), stages), encoder.features(), classes);
  }

  /** Needs no session, so that a wrong folder fails at once. */
  public static Description describe(String folder, Configuration hadoop) throws IOException {
    Path file = new Path(folder, FILE);
    FileSystem files = file.getFileSystem(hadoop);
    if (!files.exists(file)) {
      throw new IOException(
          folder
              + (files.exists(file.getParent()) ? " has no " + FILE : " does not exist")
              + ". --pipeline names a folder that train --pipeline saved");
    }
    ObjectMapper json = new ObjectMapper();
    try (InputStream in = files.open(file)) {
      JsonNode stored = json.readTree(in);
      if (stored.path("version").asInt() != VERSION) {
        throw new IOException(
            file
                + " is not of format version "
                + VERSION
                + ". Use the release of Gradring that saved it");
      }
      return json.treeToValue(stored, Description.class);
    } catch (JacksonException | ChecksumException e) {
      throw new IOException(file + " is damaged. Copy the pipeline again, or train it anew", e);
    }
  }

  public static TablePipeline load(SparkSession spark, String folder, Description description)
      throws IOException {
    try {
      return new TablePipeline(
          PipelineModel.read().session(spark).load(folder),
          description.features(),
          description.classes());
    } catch (Exception e) {
      // Scala throws checked exceptions that it does not declare.
      throw new IOException(
          "Cannot load the pipeline in "
              + folder
              + " ("
              + StringUtils.substringBefore(ExceptionUtils.getRootCauseMessage(e), "\n")
              + "). --pipeline names a whole folder that every executor can read",
          e);
    }
  }

  public void save(SparkSession spark, String folder, boolean zeroBased) throws IOException {
    model.write().session(spark).save(folder);
    Path file = new Path(folder, FILE);
    try (OutputStream out =
        file.getFileSystem(spark.sparkContext().hadoopConfiguration()).create(file)) {
      new ObjectMapper()
          .writerWithDefaultPrettyPrinter()
          .writeValue(out, new Description(VERSION, features, classes, zeroBased));
    }
  }

  public Dataset<Row> transform(Dataset<Row> rows) {
    return FusedTransform.of(List.of(model.stages()), rows);
  }

  public List<UnseenCategories> unseenIn(Dataset<Row> rows) {
    return UnseenCategories.count(List.of(model.stages()), features, transform(rows));
  }

  /** The columns of the model's results, each with the names of its elements if it is a vector. */
  public Map<String, List<String>> outputs() {
    Map<String, List<String>> outputs = new LinkedHashMap<>();
    Transformer trained = model.stages()[model.stages().length - (classes.isEmpty() ? 1 : 2)];
    if (trained instanceof PCAModel pca) {
      outputs.put(
          ColumnNames.COMPONENTS,
          IntStream.rangeClosed(1, pca.getK()).mapToObj(i -> "component_" + i).toList());
    } else {
      outputs.put(ColumnNames.PREDICTION, List.of(ColumnNames.PREDICTION));
    }
    if (trained instanceof ProbabilisticClassificationModel) {
      outputs.put(
          ColumnNames.PROBABILITY,
          classes.stream().map(label -> ColumnNames.PROBABILITY + "_" + label).toList());
    }
    return outputs;
  }
}
