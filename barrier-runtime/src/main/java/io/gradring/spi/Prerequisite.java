package io.gradring.spi;

/**
 * A driver or a library that a backend needs on an executor.
 *
 * @param text describes it, or says why it is absent and what helps
 * @param version what all executors must have in common, or empty
 */
public record Prerequisite(Kind kind, boolean present, String text, String version) {
  public enum Kind {
    /** It gives access to the GPUs. */
    DRIVER,
    /** Every run needs it. */
    COLLECTIVES,
    /** It builds the kernels, where they do not come compiled. */
    COMPILER,
    /** Only the estimators need it. */
    BLAS
  }
}
