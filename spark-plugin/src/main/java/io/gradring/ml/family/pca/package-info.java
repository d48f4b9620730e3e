/** Principal components, from the covariance matrix or from passes over wide rows. */
@NullMarked
package io.gradring.ml.family.pca;

import org.jspecify.annotations.NullMarked;
