/** Counts and times a rank's calls. */
@NullMarked
package io.gradring.timing;

import org.jspecify.annotations.NullMarked;
