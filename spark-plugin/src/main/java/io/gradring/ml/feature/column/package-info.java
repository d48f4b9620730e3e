/** Keeps a table's raw columns on the ranks, and runs steps over their rows. */
@NullMarked
package io.gradring.ml.feature.column;

import org.jspecify.annotations.NullMarked;
