/** A fit's rows, as the worker keeps them, and their statistics. */
@NullMarked
package io.gradring.ml.rows;

import org.jspecify.annotations.NullMarked;
