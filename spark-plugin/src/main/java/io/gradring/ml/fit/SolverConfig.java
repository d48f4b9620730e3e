package io.gradring.ml.fit;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * When a solver stops, and where it keeps checkpoints on the way.
 *
 * @param folder null for no checkpoints
 * @param parameters tells this fit's parameters from those of others that use the folder
 */
public record SolverConfig(
    int maxIterations, double tolerance, @Nullable String folder, int interval, String parameters)
    implements Serializable {}
