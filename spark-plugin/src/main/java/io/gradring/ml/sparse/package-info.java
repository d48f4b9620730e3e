/** Internal. Sparse matrices and their products. */
@NullMarked
package io.gradring.ml.sparse;

import org.jspecify.annotations.NullMarked;
