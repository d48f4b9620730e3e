/** Internal. The train command's data sets: their interface, IDX files and generated data. */
@NullMarked
package io.gradring.cli.io;

import org.jspecify.annotations.NullMarked;
