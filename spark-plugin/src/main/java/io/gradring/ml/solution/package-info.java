/** Internal. The numbers of fitted linear models, as they go to the driver. */
@NullMarked
package io.gradring.ml.solution;

import org.jspecify.annotations.NullMarked;
