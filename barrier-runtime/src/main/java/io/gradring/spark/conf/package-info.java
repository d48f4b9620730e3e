/** Reads the settings, and chooses a backend by them. */
@NullMarked
package io.gradring.spark.conf;

import org.jspecify.annotations.NullMarked;
