/** K-means: its two starts, and Lloyd's iterations with bounds on the distances. */
@NullMarked
package io.gradring.ml.kmeans;

import org.jspecify.annotations.NullMarked;
