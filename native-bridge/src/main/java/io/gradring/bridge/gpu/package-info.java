/** The interfaces of a GPU runtime: memory, streams, events and launches. */
@NullMarked
package io.gradring.bridge.gpu;

import org.jspecify.annotations.NullMarked;
