/** The commands' data: the flags that describe it, IDX files and generated data. */
@NullMarked
package io.gradring.cli.io;

import org.jspecify.annotations.NullMarked;
