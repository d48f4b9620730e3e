package io.gradring.ml.family.linear;

/** The model has one row of coefficients, or if it is multinomial one for each class. */
public record LogisticSolution(LinearModel linear, int classes, boolean isMultinomial)
    implements LinearSolution {}
