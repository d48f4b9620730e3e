/** MLlib's decision trees, forests and boosted trees, grown from histograms of binned rows. */
@NullMarked
package io.gradring.ml.family.tree;

import org.jspecify.annotations.NullMarked;
