/** MLlib's multilayer perceptron, written once over the kernels, and its training. */
@NullMarked
package io.gradring.ml.family.perceptron;

import org.jspecify.annotations.NullMarked;
