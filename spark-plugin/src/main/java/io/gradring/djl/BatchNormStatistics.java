package io.gradring.djl;

import ai.djl.nn.Parameter;
import io.gradring.Communicator;
import io.gradring.Op;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/**
 * Keeps batch norm's running means and variances equal on all ranks. They have no gradient: each
 * forward pass updates them locally.
 */
final class BatchNormStatistics {
  private final List<Parameter> parameters;
  private double[] agreed;

  BatchNormStatistics(Collection<Parameter> all, NDArrayCopier copier) {
    parameters = all.stream().filter(BatchNormStatistics::isStatistic).toList();
    agreed = read(copier);
  }

  private static boolean isStatistic(Parameter parameter) {
    return parameter.getType() == Parameter.Type.RUNNING_MEAN
        || parameter.getType() == Parameter.Type.RUNNING_VAR;
  }

  /** Collective. {@code share} is this rank's fraction of the step's examples. */
  void average(Communicator comm, double share, NDArrayCopier copier) {
    if (parameters.isEmpty()) {
      return;
    }
    double[] mean = Arrays.stream(read(copier)).map(value -> value * share).toArray();
    comm.allReduce(mean, Op.SUM);
    // A variance can overflow while every gradient stays finite.
    if (Arrays.stream(mean).allMatch(Double::isFinite)) {
      agreed = mean;
    }
    restore(copier);
  }

  /** Undoes the local updates since the last average. */
  void restore(NDArrayCopier copier) {
    int start = 0;
    for (Parameter parameter : parameters) {
      int end = start + Math.toIntExact(parameter.getArray().size());
      copier.write(parameter, Arrays.copyOfRange(agreed, start, end));
      start = end;
    }
  }

  private double[] read(NDArrayCopier copier) {
    return parameters.stream().map(copier::read).flatMapToDouble(Arrays::stream).toArray();
  }
}
