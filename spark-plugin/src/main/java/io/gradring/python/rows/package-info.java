/** Brings a DataFrame's rows to Python workers, as Arrow record batches. */
@NullMarked
package io.gradring.python.rows;

import org.jspecify.annotations.NullMarked;
