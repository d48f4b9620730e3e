/** The train command, which fits and evaluates a model. */
@NullMarked
package io.gradring.cli.train;

import org.jspecify.annotations.NullMarked;
