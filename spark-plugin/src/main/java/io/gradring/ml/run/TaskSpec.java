package io.gradring.ml.run;

import io.gradring.ml.run.task.FitTask;
import io.gradring.ml.run.task.SolverConfig;
import java.io.Serializable;

/** One fit, as the ranks get it. */
public record TaskSpec<M>(FitTask<M> task, SolverConfig config) implements Serializable {}
