package io.gradring.ml.solution;

/** What a fit returns, if its predictions follow from margins. */
public interface LinearSolution {
  LinearModel linear();
}
