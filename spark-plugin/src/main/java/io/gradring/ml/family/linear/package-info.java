/** Linear models, with MLlib's standardisation and penalties. */
@NullMarked
package io.gradring.ml.family.linear;

import org.jspecify.annotations.NullMarked;
