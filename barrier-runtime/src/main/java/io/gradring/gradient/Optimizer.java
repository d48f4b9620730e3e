package io.gradring.gradient;

import io.gradring.gradient.optimizer.OptimizerSpec;
import java.io.Serializable;

/**
 * A rule by which a {@link GradientSync} moves its weights. Under {@link io.gradring.Op#ADASUM}
 * each rank applies the rule to its own gradient, and the updates are combined.
 */
public final class Optimizer implements Serializable {
  private static final long serialVersionUID = 1;

  /** The learning rate over time. It must give the same answers on every rank. */
  @FunctionalInterface
  public interface Schedule extends Serializable {
    /** What the learning rate is multiplied by. Steps count from 0, and skipped ones count too. */
    double factor(long step);
  }

  enum Rule {
    SGD,
    ADAM
  }

  final Rule rule;

  /** The momentum, or Adam's beta1. */
  private final double meanDecay;

  private final double squareDecay;
  private final double epsilon;
  private final double learningRate;
  private final Schedule schedule;

  private Optimizer(
      Rule rule,
      double learningRate,
      double meanDecay,
      double squareDecay,
      double epsilon,
      Schedule schedule) {
    this.rule = rule;
    this.learningRate = Require.positive("learning rate", learningRate);
    this.meanDecay = meanDecay;
    this.squareDecay = squareDecay;
    this.epsilon = epsilon;
    this.schedule = schedule;
  }

  /** velocity = momentum × velocity + gradient, and weights -= learning rate × velocity. */
  public static Optimizer sgd(double learningRate, double momentum) {
    return new Optimizer(
        Rule.SGD, learningRate, Require.decay("the momentum", momentum), 0, 0, step -> 1);
  }

  /** Adam with betas of 0.9 and 0.999, and an epsilon of 1e-8. */
  public static Optimizer adam(double learningRate) {
    return adam(learningRate, 0.9, 0.999, 1e-8);
  }

  public static Optimizer adam(double learningRate, double beta1, double beta2, double epsilon) {
    return new Optimizer(
        Rule.ADAM,
        learningRate,
        Require.decay("beta1", beta1),
        Require.decay("beta2", beta2),
        Require.positive("epsilon", epsilon),
        step -> 1);
  }

  public Optimizer withSchedule(Schedule schedule) {
    return new Optimizer(rule, learningRate, meanDecay, squareDecay, epsilon, schedule);
  }

  OptimizerSpec spec() {
    return new OptimizerSpec(rule == Rule.ADAM, meanDecay, squareDecay, epsilon, this::rateAt);
  }

  private double rateAt(long step) {
    double rate = learningRate * schedule.factor(step);
    if (!(rate >= 0 && Double.isFinite(rate))) {
      throw new IllegalArgumentException(
          "Cannot take step " + step + ": the schedule makes its learning rate " + rate);
    }
    return rate;
  }

  @Override
  public String toString() {
    return rule == Rule.SGD
        ? "sgd(" + learningRate + ", " + meanDecay + ")"
        : "adam(" + learningRate + ", " + meanDecay + ", " + squareDecay + ", " + epsilon + ")";
  }
}
