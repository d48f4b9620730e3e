/** Internal. A fit's rows, as the worker keeps them, and their statistics. */
@NullMarked
package io.gradring.ml.data;

import org.jspecify.annotations.NullMarked;
