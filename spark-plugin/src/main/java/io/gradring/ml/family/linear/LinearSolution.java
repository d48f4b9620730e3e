package io.gradring.ml.family.linear;

/** What a fit returns, if its predictions follow from margins. */
public interface LinearSolution {
  LinearModel linear();
}
