/** Reduces a bucket of gradients, compressed or whole. */
@NullMarked
package io.gradring.gradient.compress;

import org.jspecify.annotations.NullMarked;
