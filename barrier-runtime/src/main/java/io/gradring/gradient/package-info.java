/** What a training loop needs around its gradients. */
@NullMarked
package io.gradring.gradient;

import org.jspecify.annotations.NullMarked;
