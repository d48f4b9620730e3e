/** Tensors, and who owns their memory. */
@NullMarked
package io.gradring.memory;

import org.jspecify.annotations.NullMarked;
