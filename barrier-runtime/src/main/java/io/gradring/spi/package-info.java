/** What a backend supplies. */
@NullMarked
package io.gradring.spi;

import org.jspecify.annotations.NullMarked;
