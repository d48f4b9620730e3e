/** How well a model does, beside a model that learns nothing. */
@NullMarked
package io.gradring.cli.score;

import org.jspecify.annotations.NullMarked;
