/** Internal. Authenticated sockets and shared memory between ranks. */
@NullMarked
package io.gradring.transport;

import org.jspecify.annotations.NullMarked;
