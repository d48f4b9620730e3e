/** Internal. A fit's rows: checked, packed once, and kept in the worker. */
@NullMarked
package io.gradring.ml.data;

import org.jspecify.annotations.NullMarked;
