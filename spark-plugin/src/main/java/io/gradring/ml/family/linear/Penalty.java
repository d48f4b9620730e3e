package io.gradring.ml.family.linear;

import java.io.Serializable;

/** MLlib's parameters that all linear models share. */
public record Penalty(
    double regParam, double elasticNet, boolean standardization, boolean intercept)
    implements Serializable {
  /** The L1 penalty on a standardised coefficient. Without standardisation it is the raw one's. */
  double l1(double deviation) {
    return deviation == 0 ? 0 : regParam * elasticNet / (standardization ? 1 : deviation);
  }

  double l2(double deviation) {
    double strength = regParam * (1 - elasticNet);
    return standardization ? strength : deviation == 0 ? 0 : strength / (deviation * deviation);
  }

  boolean hasL1() {
    return regParam * elasticNet > 0;
  }

  /** With no intercept, a fit must see the constant columns, to warn of them. */
  boolean allowsMergedColumns() {
    return standardization && intercept && !hasL1();
  }

  Penalty dividedBy(double divisor) {
    return new Penalty(regParam / divisor, elasticNet, standardization, intercept);
  }
}
