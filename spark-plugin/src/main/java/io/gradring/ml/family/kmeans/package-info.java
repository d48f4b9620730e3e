/** K-means: its two starts, and Lloyd's iterations with bounds on the distances. */
@NullMarked
package io.gradring.ml.family.kmeans;

import org.jspecify.annotations.NullMarked;
