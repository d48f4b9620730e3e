/** Internal. Reads CSV and LIBSVM files as training data. */
@NullMarked
package io.gradring.cli.io.text;

import org.jspecify.annotations.NullMarked;
