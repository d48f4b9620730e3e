package io.gradring.cli.train;

import io.gradring.ml.param.RunParams;

/**
 * The params that every estimator takes. With 0 workers it chooses their number, and an empty
 * folder name turns checkpoints off.
 */
record CommonEstimatorParams(int workers, String checkpointFolder, int checkpointInterval) {
  <E extends RunParams> E appliedTo(E estimator) {
    estimator.setNumWorkers(workers).setCheckpointDir(checkpointFolder);
    if (checkpointInterval > 0) {
      estimator.set("checkpointInterval", checkpointInterval);
    }
    return estimator;
  }
}
