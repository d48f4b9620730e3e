/**
 * Internal. The host backend: collectives over shared memory and TCP, and arithmetic on the CPU.
 */
@NullMarked
package io.gradring.host;

import org.jspecify.annotations.NullMarked;
