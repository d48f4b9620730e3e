/** Internal. The command line. */
@NullMarked
package io.gradring.cli;

import org.jspecify.annotations.NullMarked;
