/** Shared memory between the ranks of one host. */
@NullMarked
package io.gradring.transport.shm;

import org.jspecify.annotations.NullMarked;
