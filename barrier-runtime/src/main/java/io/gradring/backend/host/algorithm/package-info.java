/** The host backend's collective algorithms. */
@NullMarked
package io.gradring.backend.host.algorithm;

import org.jspecify.annotations.NullMarked;
