/** The backend that runs on CPUs. */
@NullMarked
package io.gradring.backend.host;

import org.jspecify.annotations.NullMarked;
