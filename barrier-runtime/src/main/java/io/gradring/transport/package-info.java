/** Moves bytes within groups of ranks. */
@NullMarked
package io.gradring.transport;

import org.jspecify.annotations.NullMarked;
