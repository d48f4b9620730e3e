/** Authenticated sockets between ranks. */
@NullMarked
package io.gradring.transport.tcp;

import org.jspecify.annotations.NullMarked;
