/** Lets each rank reach the others. */
@NullMarked
package io.gradring.transport.mesh;

import org.jspecify.annotations.NullMarked;
