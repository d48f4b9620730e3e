/** The bench command, which times collectives. */
@NullMarked
package io.gradring.cli.bench;

import org.jspecify.annotations.NullMarked;
