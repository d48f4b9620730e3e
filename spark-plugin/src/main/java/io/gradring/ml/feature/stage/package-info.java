/** Has each of MLlib's feature stages as a reduction and a map. */
@NullMarked
package io.gradring.ml.feature.stage;

import org.jspecify.annotations.NullMarked;
