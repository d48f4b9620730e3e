/** Checks Spark's rows, and packs them into blocks on the heap. */
@NullMarked
package io.gradring.ml.rows.input;

import org.jspecify.annotations.NullMarked;
