package io.gradring.ml.fit;

import java.io.Serializable;

/** One fit, as the ranks get it. */
public record TaskSpec<M>(FitTask<M> task, SolverConfig config) implements Serializable {}
