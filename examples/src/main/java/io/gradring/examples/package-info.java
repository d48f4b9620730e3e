/** Short jobs to copy. */
@NullMarked
package io.gradring.examples;

import org.jspecify.annotations.NullMarked;
