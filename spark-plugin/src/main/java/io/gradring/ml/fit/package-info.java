/** Internal. What one fit works with on a rank: its task, its progress and its result. */
@NullMarked
package io.gradring.ml.fit;

import org.jspecify.annotations.NullMarked;
