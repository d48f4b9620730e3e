/** The host backend's arithmetic, in Java or in vector instructions. */
@NullMarked
package io.gradring.backend.host.loops;

import org.jspecify.annotations.NullMarked;
