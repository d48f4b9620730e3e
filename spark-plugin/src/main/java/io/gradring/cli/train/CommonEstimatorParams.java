package io.gradring.cli.train;

import org.apache.spark.ml.param.Params;

/**
 * The params that every estimator takes. With 0 workers it chooses their number, and an empty
 * folder name turns checkpoints off.
 */
record CommonEstimatorParams(int workers, String checkpointFolder, int checkpointInterval) {
  <E extends Params> E appliedTo(E estimator) {
    estimator.set("numWorkers", workers);
    estimator.set("checkpointDir", checkpointFolder);
    estimator.set("checkpointInterval", checkpointInterval);
    return estimator;
  }
}
