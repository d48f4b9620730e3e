/** Fits a pipeline's stages, and evaluates its scores, in as few runs as they allow. */
@NullMarked
package io.gradring.ml.pipeline;

import org.jspecify.annotations.NullMarked;
