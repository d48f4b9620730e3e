/** Turns messages and users' objects into bytes and back. */
@NullMarked
package io.gradring.codec;

import org.jspecify.annotations.NullMarked;
