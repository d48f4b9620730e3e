package io.gradring.gradient.optimizer;

import java.util.function.LongToDoubleFunction;

/**
 * The numbers of Adam, or of SGD with momentum.
 *
 * @param meanDecay the momentum, or Adam's beta1
 * @param rateAtStep the learning rate, with steps counted from 0
 */
public record OptimizerSpec(
    boolean adam,
    double meanDecay,
    double squareDecay,
    double epsilon,
    LongToDoubleFunction rateAtStep) {}
