/** What a worker uses: a {@link io.gradring.Communicator} and its {@link io.gradring.Tensor}s. */
@NullMarked
package io.gradring;

import org.jspecify.annotations.NullMarked;
