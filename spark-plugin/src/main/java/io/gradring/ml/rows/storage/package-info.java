/** Decides how much memory a rank's rows get, and keeps those that the backend has no room for. */
@NullMarked
package io.gradring.ml.rows.storage;

import org.jspecify.annotations.NullMarked;
