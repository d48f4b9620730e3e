/** The command line's entry point, and the doctor command. */
@NullMarked
package io.gradring.cli;

import org.jspecify.annotations.NullMarked;
