/** Plans MLlib's feature stages for the ranks, and applies their models. */
@NullMarked
package io.gradring.ml.feature;

import org.jspecify.annotations.NullMarked;
