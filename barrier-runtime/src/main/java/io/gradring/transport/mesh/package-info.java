/** Internal. Connects each rank to all others. */
@NullMarked
package io.gradring.transport.mesh;

import org.jspecify.annotations.NullMarked;
