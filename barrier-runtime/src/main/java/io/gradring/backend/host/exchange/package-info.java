/** The host backend's algorithms among one rank of each host, step by step. */
@NullMarked
package io.gradring.backend.host.exchange;

import org.jspecify.annotations.NullMarked;
