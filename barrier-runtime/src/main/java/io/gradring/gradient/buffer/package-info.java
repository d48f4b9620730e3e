/** Where parameters and their gradients lie in memory. */
@NullMarked
package io.gradring.gradient.buffer;

import org.jspecify.annotations.NullMarked;
