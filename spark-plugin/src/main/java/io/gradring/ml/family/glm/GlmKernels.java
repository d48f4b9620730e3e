package io.gradring.ml.family.glm;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.set;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;

/** The kernels in glm_kernels.h. A {@code link} is the code of a {@link LinkFunction.Kind}. */
final class GlmKernels {
  /** The margin at which a probit's mean is as near to 1 as it may get. */
  private static final double MAX_PROBIT = 8.209536151601387;

  /** A row's observed information may be below 0 where the deviance is not convex. */
  private static final double MIN_INFORMATION = 1e-3;

  private GlmKernels() {}

  /** The link's inverse, held between two bounds. It may work in place. */
  record LinkMeans(
      long n,
      long link,
      double power,
      double least,
      double most,
      @Operand(count = "n", type = FLOAT64) Tensor margins,
      @Operand(count = "n", type = FLOAT64) Tensor means)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double mean = new LinkFunction(LinkFunction.Kind.of(link), power).mean(get(margins, i));
      set(means, i, Math.min(Math.max(mean, least), most));
    }
  }

  /** The link's derivative at each mean. The margins spare the probit a search for them. */
  record LinkSlopes(
      long n,
      long link,
      double power,
      @Operand(count = "n", type = FLOAT64) Tensor margins,
      @Operand(count = "n", type = FLOAT64) Tensor means,
      @Operand(count = "n", type = FLOAT64) Tensor slopes)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double mean = get(means, i);
      double distance = Math.min(Math.abs(get(margins, i)), MAX_PROBIT);
      double slope =
          switch (LinkFunction.Kind.of(link)) {
            case POWER -> power * Math.pow(mean, power - 1);
            case LOG -> 1 / mean;
            case LOGIT -> 1 / (mean * (1 - mean));
            case PROBIT -> Math.sqrt(2 * Math.PI) * Math.exp(distance * distance / 2);
            case CLOGLOG -> 1 / ((mean - 1) * Math.log1p(-mean));
          };
      set(slopes, i, slope);
    }
  }

  /**
   * Adds the working residuals to the responses, sets the working weights, and adds to the
   * deviance. {@code binomial} and {@code power} are a {@link Distribution}'s.
   */
  record Reweigh(
      long n,
      long binomial,
      double power,
      @Operand(count = "n", type = FLOAT64) Tensor labels,
      @Operand(count = "n", type = FLOAT64) Tensor weights,
      @Operand(count = "n", type = FLOAT64) Tensor means,
      @Operand(count = "n", type = FLOAT64) Tensor slopes,
      @Operand(count = "n", type = FLOAT64) Tensor responses,
      @Operand(count = "n", type = FLOAT64) Tensor workingWeights,
      @Operand(count = "1", type = FLOAT64) Tensor deviance)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double label = get(labels, i);
      double mean = get(means, i);
      double slope = get(slopes, i);
      double variance = binomial != 0 ? mean * (1 - mean) : Math.pow(mean, power);
      add(deviance, 0, 2 * get(weights, i) * halfDeviance(label, mean));
      add(responses, i, (label - mean) * slope);
      set(workingWeights, i, get(weights, i) / (slope * slope * variance));
    }

    private double halfDeviance(double y, double mean) {
      if (binomial != 0) {
        return timesLogRatio(y, mean) + timesLogRatio(1 - y, 1 - mean);
      } else if (power == 0) {
        return (y - mean) * (y - mean) / 2;
      } else if (power == 1) {
        return timesLogRatio(y, mean) - (y - mean);
      } else if (power == 2) {
        return (y - mean) / mean - Math.log(y / mean);
      }
      return Math.pow(y, 2 - power) / ((1 - power) * (2 - power))
          - y * Math.pow(mean, 1 - power) / (1 - power)
          + Math.pow(mean, 2 - power) / (2 - power);
    }

    private static double timesLogRatio(double y, double mean) {
      return y > 0 ? y * Math.log(y / mean) : 0;
    }
  }

  /**
   * Turns a step of Fisher's scoring into Newton's. It scales the working weights by the ratio of
   * the observed information to the expected, and adds the working residuals, divided by that.
   */
  record ObserveInformation(
      long n,
      long binomial,
      double power,
      long link,
      double linkPower,
      @Operand(count = "n", type = FLOAT64) Tensor labels,
      @Operand(count = "n", type = FLOAT64) Tensor margins,
      @Operand(count = "n", type = FLOAT64) Tensor means,
      @Operand(count = "n", type = FLOAT64) Tensor slopes,
      @Operand(count = "n", type = FLOAT64) Tensor responses,
      @Operand(count = "n", type = FLOAT64) Tensor weights)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      double mean = get(means, i);
      double slope = get(slopes, i);
      double residual = get(labels, i) - mean;
      // Derivatives by the mean, of the logarithms of the variance and of the link's slope.
      double ofBinomial = (1 - 2 * mean) / (mean * (1 - mean));
      double ofVariance = binomial != 0 ? ofBinomial : power == 0 ? 0 : power / mean;
      double ofSlope =
          switch (LinkFunction.Kind.of(link)) {
            case POWER, LOG -> (linkPower - 1) / mean;
            case LOGIT -> -ofBinomial;
            case PROBIT -> get(margins, i) * slope;
            case CLOGLOG -> 1 / (1 - mean) - slope;
          };
      double ratio = Math.max(1 + residual * (ofVariance + ofSlope), MIN_INFORMATION);
      add(responses, i, residual * slope / ratio);
      set(weights, i, get(weights, i) * ratio);
    }
  }

  /**
   * A row of the design is the centred features, a 1 and the response, times the root of its
   * weight.
   */
  record WeightedDesign(
      long rows,
      long columns,
      @Operand(count = "rows * columns", type = FLOAT64) Tensor x,
      @Operand(count = "columns", type = FLOAT64) Tensor centres,
      @Operand(count = "rows", type = FLOAT64) Tensor weights,
      @Operand(count = "rows", type = FLOAT64) Tensor responses,
      @Operand(count = "rows * columns + rows * 2", type = FLOAT64) Tensor design)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return columns;
    }

    @Override
    public void runInJava(long row) {
      double root = Math.sqrt(get(weights, row));
      long first = row * (columns + 2);
      for (long column = 0; column < columns; column++) {
        set(design, first + column, root * (get(x, row * columns + column) - get(centres, column)));
      }
      set(design, first + columns, root);
      set(design, first + columns + 1, root * get(responses, row));
    }
  }
}
