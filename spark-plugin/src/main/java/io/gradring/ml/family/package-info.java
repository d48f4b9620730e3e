/** The families of models. Each has a package, with its task and what makes MLlib's model. */
@NullMarked
package io.gradring.ml.family;

import org.jspecify.annotations.NullMarked;
