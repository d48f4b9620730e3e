/** Internal. Makes MLlib's own models and summaries, whose constructors are not stable API. */
@NullMarked
package io.gradring.ml.model;

import org.jspecify.annotations.NullMarked;
