package io.gradring.djl;

import ai.djl.nn.Parameter;
import io.gradring.Communicator;
import io.gradring.Op;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/** Batch norm's means and variances, which have no gradient: each forward pass moves them. */
final class RunningStatistics {
  private final List<Parameter> parameters;
  private double[] agreed;

  RunningStatistics(Collection<Parameter> all, Copies copies) {
    parameters = all.stream().filter(RunningStatistics::isStatistic).toList();
    agreed = read(copies);
  }

  private static boolean isStatistic(Parameter parameter) {
    return parameter.getType() == Parameter.Type.RUNNING_MEAN
        || parameter.getType() == Parameter.Type.RUNNING_VAR;
  }

  /** Collective. {@code share} is this rank's fraction of the step's examples. */
  void average(Communicator comm, double share, Copies copies) {
    if (parameters.isEmpty()) {
      return;
    }
    double[] mean = Arrays.stream(read(copies)).map(value -> value * share).toArray();
    comm.allReduce(mean, Op.SUM);
    // A variance can overflow while every gradient stays finite.
    if (Arrays.stream(mean).allMatch(Double::isFinite)) {
      agreed = mean;
    }
    restore(copies);
  }

  /** Forgets the forward passes since the last average. */
  void restore(Copies copies) {
    int start = 0;
    for (Parameter parameter : parameters) {
      int end = start + Math.toIntExact(parameter.getArray().size());
      copies.write(parameter, Arrays.copyOfRange(agreed, start, end));
      start = end;
    }
  }

  private double[] read(Copies copies) {
    return parameters.stream().map(copies::read).flatMapToDouble(Arrays::stream).toArray();
  }
}
