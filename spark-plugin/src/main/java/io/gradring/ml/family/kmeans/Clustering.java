package io.gradring.ml.family.kmeans;

/**
 * What K-means found.
 *
 * @param centers one after another. They are fewer than k if the distinct rows are
 * @param cost as in MLlib, that of the centres before their last move
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Clustering(int columns, double[] centers, double cost, int iterations) {}
