/** The Spark plugin. */
@NullMarked
package io.gradring.plugin;

import org.jspecify.annotations.NullMarked;
