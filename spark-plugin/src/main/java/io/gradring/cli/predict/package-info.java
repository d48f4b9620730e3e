/** The predict command, which applies a saved pipeline. */
@NullMarked
package io.gradring.cli.predict;

import org.jspecify.annotations.NullMarked;
