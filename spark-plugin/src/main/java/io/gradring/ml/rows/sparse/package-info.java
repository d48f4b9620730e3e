/** Sparse matrices, their products, and sums of groups of rows. */
@NullMarked
package io.gradring.ml.rows.sparse;

import org.jspecify.annotations.NullMarked;
