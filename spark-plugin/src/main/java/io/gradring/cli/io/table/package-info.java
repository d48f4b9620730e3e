/** Tables of any format: their files, columns, rows and checks. */
@NullMarked
package io.gradring.cli.io.table;

import org.jspecify.annotations.NullMarked;
