package io.gradring.ml;

import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Row;

/** The hinge loss with no intercept, by coordinate ascent on its dual. No primal value is lower. */
final class DualSvc {
  final double[] coefficients = new double[Data.COLUMNS];

  private final double[] multipliers;
  private final double regParam;

  DualSvc(List<Row> rows, double regParam) {
    this.regParam = regParam;
    this.multipliers = new double[rows.size()];
    double[][] signed = new double[rows.size()][];
    Arrays.setAll(
        signed,
        i ->
            Arrays.stream(rows.get(i).<Vector>getAs(1).toArray())
                .map(x -> x * (2 * rows.get(i).getDouble(0) - 1))
                .toArray());
    for (int sweep = 0; sweep < 5000; sweep++) {
      for (int i = 0; i < signed.length; i++) {
        double best =
            multipliers[i] + (1 - dot(signed[i], coefficients)) / dot(signed[i], signed[i]);
        double change =
            Math.min(Math.max(best, 0), 1 / (regParam * signed.length)) - multipliers[i];
        multipliers[i] += change;
        for (int j = 0; j < coefficients.length; j++) {
          coefficients[j] += change * signed[i][j];
        }
      }
    }
  }

  double bound() {
    return regParam * (Arrays.stream(multipliers).sum() - dot(coefficients, coefficients) / 2);
  }

  private static double dot(double[] a, double[] b) {
    double sum = 0;
    for (int i = 0; i < a.length; i++) {
      sum += a[i] * b[i];
    }
    return sum;
  }
}
