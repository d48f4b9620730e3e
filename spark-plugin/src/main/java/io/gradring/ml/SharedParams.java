package io.gradring.ml;

import java.util.List;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;

/** The parameters that every estimator here adds to MLlib's. */
final class SharedParams {
  static final String NUM_WORKERS = "numWorkers";
  static final String PRECISION = "precision";
  static final String CHECKPOINT_DIR = "checkpointDir";
  static final String CHECKPOINT_INTERVAL = "checkpointInterval";

  private SharedParams() {}

  static IntParam numWorkers(Params owner) {
    return withDefault(
        owner,
        new IntParam(
            owner,
            NUM_WORKERS,
            "how many workers train; 0 is one for each GPU, else for each task slot",
            ParamValidators.gtEq(0)),
        0);
  }

  static Param<String> checkpointDir(Params owner) {
    return withDefault(
        owner,
        PlainParams.of(
            owner,
            CHECKPOINT_DIR,
            "a folder that all executors see, where a fit keeps checkpoints and resumes from them;"
                + " empty for none"),
        "");
  }

  static IntParam checkpointInterval(Params owner) {
    return withDefault(
        owner,
        new IntParam(
            owner,
            CHECKPOINT_INTERVAL,
            "the steps between checkpoints; 0 is 10 iterations, or an epoch of mini-batches",
            ParamValidators.gtEq(0)),
        0);
  }

  /** For the linear models. */
  static Param<String> rowPrecision(Params owner) {
    return precision(
        owner,
        "the type that rows are kept and multiplied in: float64 or float32",
        "float64",
        "float32");
  }

  static Param<String> precision(Params owner, String meaning, String usual, String lower) {
    return withDefault(
        owner,
        PlainParams.of(owner, PRECISION, meaning, ParamValidators.inArray(List.of(usual, lower))),
        usual);
  }

  static <V, P extends Param<V>> P withDefault(Params owner, P param, V value) {
    owner.setDefault(param, value);
    return param;
  }
}
