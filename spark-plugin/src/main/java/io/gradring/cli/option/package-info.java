/** The options that all commands share. */
@NullMarked
package io.gradring.cli.option;

import org.jspecify.annotations.NullMarked;
