package io.gradring.ml.param;

import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;

/** The parameters that MLlib's estimators inherit, for those that have no superclass there. */
public interface SolverParams extends Params {
  /** Each estimator's constructor must call this. */
  static void setDefaults(SolverParams estimator) {
    estimator.setDefault(estimator.maxIter(), 100);
    estimator.setDefault(estimator.tol(), 1e-6);
    estimator.setDefault(estimator.regParam(), 0.0);
  }

  default IntParam maxIter() {
    return new IntParam(
        this, "maxIter", "the most iterations, or epochs of mini-batches", ParamValidators.gtEq(0));
  }

  default int getMaxIter() {
    return (Integer) getOrDefault(maxIter());
  }

  default DoubleParam tol() {
    return new DoubleParam(this, "tol", "the convergence tolerance", ParamValidators.gtEq(0));
  }

  default double getTol() {
    return (Double) getOrDefault(tol());
  }

  default DoubleParam regParam() {
    return new DoubleParam(this, "regParam", "the penalty's strength", ParamValidators.gtEq(0));
  }

  default double getRegParam() {
    return (Double) getOrDefault(regParam());
  }

  default Param<String> weightCol() {
    return ParamFactory.text(
        this, "weightCol", "the column of the rows' weights; if unset, each is 1");
  }

  default String getWeightCol() {
    return getOrDefault(weightCol());
  }
}
