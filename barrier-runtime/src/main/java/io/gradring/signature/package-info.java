/** Describes a call, so that ranks can compare theirs. */
@NullMarked
package io.gradring.signature;

import org.jspecify.annotations.NullMarked;
