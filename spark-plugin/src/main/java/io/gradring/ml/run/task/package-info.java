/** What a family implements for the run, and what its task works with on a rank. */
@NullMarked
package io.gradring.ml.run.task;

import org.jspecify.annotations.NullMarked;
