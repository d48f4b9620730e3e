/** A rank's device on any vendor's GPU runtime. */
@NullMarked
package io.gradring.backend.gpu;

import org.jspecify.annotations.NullMarked;
