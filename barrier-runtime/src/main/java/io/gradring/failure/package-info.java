/** A rank's deadlines, and the record of its first failure. */
@NullMarked
package io.gradring.failure;

import org.jspecify.annotations.NullMarked;
