/** Internal. What the driver knows of its runs, and the ways in which it shows that. */
@NullMarked
package io.gradring.monitor;

import org.jspecify.annotations.NullMarked;
