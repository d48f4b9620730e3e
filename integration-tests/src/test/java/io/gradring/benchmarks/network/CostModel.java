package io.gradring.benchmarks.network;

import io.gradring.backend.host.StepCounter;

/**
 * The model of docs/dev/algorithms.md, in microseconds. Namespaces share their cores, so here the
 * messages and the bytes of all ranks add up.
 */
record CostModel(double perStep, double perMessage, double perByte) {
  /** Takes the costs that are not known from one call of short messages and one of long ones. */
  static CostModel fit(
      double delay,
      StepCounter.Counts few,
      double fewTime,
      StepCounter.Counts many,
      double manyTime) {
    double perMessage = (fewTime - few.steps() * delay) / (double) few.messages();
    double rest = manyTime - new CostModel(delay, perMessage, 0).predict(many);
    return new CostModel(delay, perMessage, rest / (double) many.bytes());
  }

  double predict(StepCounter.Counts counts) {
    return counts.steps() * perStep
        + (double) counts.messages() * perMessage
        + (double) counts.bytes() * perByte;
  }
}
