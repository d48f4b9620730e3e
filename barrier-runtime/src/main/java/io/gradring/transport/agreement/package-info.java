/** Makes sure that all ranks make the same calls. */
@NullMarked
package io.gradring.transport.agreement;

import org.jspecify.annotations.NullMarked;
