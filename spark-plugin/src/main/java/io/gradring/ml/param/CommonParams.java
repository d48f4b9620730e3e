package io.gradring.ml.param;

import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.param.Params;
import org.jspecify.annotations.Nullable;

/**
 * Reads the parameters that many of MLlib's stages have. Java cannot implement Spark's interfaces
 * for them, so they are found by name, and only here.
 */
public record CommonParams(Params stage) {
  public enum ColumnParam {
    FEATURES("featuresCol"),
    INPUT("inputCol"),
    LABEL("labelCol"),
    WEIGHT("weightCol"),
    OFFSET("offsetCol"),
    VALIDATION("validationIndicatorCol"),
    PREDICTION("predictionCol"),
    RAW_PREDICTION("rawPredictionCol"),
    PROBABILITY("probabilityCol");

    private final String parameter;

    ColumnParam(String parameter) {
      this.parameter = parameter;
    }
  }

  public boolean has(ColumnParam column) {
    return stage.hasParam(column.parameter);
  }

  /** Null if the stage lacks the parameter, or it is unset or empty. */
  public @Nullable String column(ColumnParam column) {
    return StringUtils.defaultIfEmpty((String) get(column.parameter, ""), null);
  }

  /** The column of vectors that the stage reads. */
  public String features() {
    ColumnParam column = has(ColumnParam.FEATURES) ? ColumnParam.FEATURES : ColumnParam.INPUT;
    return (String) stage.getOrDefault(stage.getParam(column.parameter));
  }

  /** Of a feature stage, which takes one column or several. */
  public List<String> inputs() {
    return columns("input");
  }

  public List<String> outputs() {
    return columns("output");
  }

  public int maxIter() {
    return (Integer) get("maxIter", 0);
  }

  /** 0 leaves it to the solver, and -1 is for none. */
  public int checkpointInterval() {
    return (Integer) get("checkpointInterval", 0);
  }

  public double tol() {
    return (Double) get("tol", 0.0);
  }

  public double maxBlockSizeInMB() {
    return (Double) get("maxBlockSizeInMB", 0.0);
  }

  private List<String> columns(String side) {
    return get(side + "Cols", "") instanceof String[] several
        ? List.of(several)
        : List.of((String) get(side + "Col", ""));
  }

  private Object get(String name, Object absent) {
    return stage.hasParam(name) && stage.isDefined(stage.getParam(name))
        ? stage.getOrDefault(stage.getParam(name))
        : absent;
  }
}
