/** CSV and LIBSVM files: their layout, and the line that an error is in. */
@NullMarked
package io.gradring.cli.io.text;

import org.jspecify.annotations.NullMarked;
