package io.gradring.cli;

import org.apache.spark.ml.param.Params;

/** What every estimator is told alike. 0 workers lets it choose, and an empty folder is none. */
record Placement(int workers, String checkpointFolder, int checkpointInterval) {
  <E extends Params> E appliedTo(E estimator) {
    estimator.set("numWorkers", workers);
    estimator.set("checkpointDir", checkpointFolder);
    estimator.set("checkpointInterval", checkpointInterval);
    return estimator;
  }
}
