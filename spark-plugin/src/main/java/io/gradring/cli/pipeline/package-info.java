/** Pipelines of MLlib's stages, from a table's columns to its labels. */
@NullMarked
package io.gradring.cli.pipeline;

import org.jspecify.annotations.NullMarked;
