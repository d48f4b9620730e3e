package io.gradring.examples;

import io.gradring.Op;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/** Fits a line by gradient descent: one Spark job in all, and one allreduce a step. */
public final class LineFit {
  private LineFit() {}

  public static void main(String[] arguments) throws IOException {
    try (SparkSession spark = SparkSession.builder().appName("LineFit").getOrCreate()) {
      JavaRDD<double[]> points =
          spark.range(10_000).javaRDD().map(i -> new double[] {i / 1e4, 3 * i / 1e4 - 1});

      List<double[]> lines =
          Gradring.on(points)
              .run(
                  (comm, rows) -> {
                    List<double[]> mine = new ArrayList<>();
                    rows.forEachRemaining(mine::add);
                    double[] line = {0, 0};
                    for (int step = 0; step < 500; step++) {
                      double[] sums = {0, 0, mine.size()};
                      for (double[] point : mine) {
                        double error = line[0] * point[0] + line[1] - point[1];
                        sums[0] += error * point[0];
                        sums[1] += error;
                      }
                      comm.allReduce(sums, Op.SUM);
                      line[0] -= sums[0] / sums[2];
                      line[1] -= sums[1] / sums[2];
                    }
                    return line;
                  });

      System.out.printf(Locale.ROOT, "y = %.3f x %+.3f%n", lines.get(0)[0], lines.get(0)[1]);
    }
  }
}
