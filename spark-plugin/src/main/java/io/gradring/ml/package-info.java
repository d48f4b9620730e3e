/** Spark ML on Gradring. */
@NullMarked
package io.gradring.ml;

import org.jspecify.annotations.NullMarked;
