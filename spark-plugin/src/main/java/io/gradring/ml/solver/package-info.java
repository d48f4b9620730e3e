/** Full-batch solvers, whose vectors are sharded over the ranks. */
@NullMarked
package io.gradring.ml.solver;

import org.jspecify.annotations.NullMarked;
