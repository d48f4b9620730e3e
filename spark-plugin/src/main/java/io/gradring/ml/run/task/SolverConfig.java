package io.gradring.ml.run.task;

import io.gradring.ml.checkpoint.FitIdentity;
import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * When a solver stops, and where it keeps checkpoints on the way.
 *
 * @param folder null for no checkpoints
 * @param parameters tells this fit's parameters from those of others that use the folder
 */
public record SolverConfig(
    int maxIterations,
    double tolerance,
    @Nullable String folder,
    int interval,
    FitIdentity parameters)
    implements Serializable {}
