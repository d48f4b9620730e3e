package io.gradring.ml.feature.column;

/**
 * What a stage has learnt of one column. Every rank has the same.
 *
 * @param size how many categories or elements the column has
 * @param numbers each has a statistic, such as the means
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Fitted(int size, String[] labels, double[][] numbers) {
  public static Fitted ofLabels(String[] labels) {
    return new Fitted(labels.length, labels, new double[0][]);
  }

  public static Fitted ofSize(int size) {
    return new Fitted(size, new String[0], new double[0][]);
  }

  public static Fitted ofNumbers(double[]... numbers) {
    return new Fitted(numbers[0].length, new String[0], numbers);
  }
}
