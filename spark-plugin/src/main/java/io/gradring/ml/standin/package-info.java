/** MLlib's estimators, fitted by Gradring where it can, for programs that know nothing of it. */
@NullMarked
package io.gradring.ml.standin;

import org.jspecify.annotations.NullMarked;
