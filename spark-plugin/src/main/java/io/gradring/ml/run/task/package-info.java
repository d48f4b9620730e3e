/** Internal. What one fit works with on a rank: its task, its progress and its result. */
@NullMarked
package io.gradring.ml.run.task;

import org.jspecify.annotations.NullMarked;
