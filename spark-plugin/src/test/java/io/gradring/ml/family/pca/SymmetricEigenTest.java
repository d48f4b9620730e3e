package io.gradring.ml.family.pca;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import java.util.Random;
import org.apache.commons.math3.linear.DiagonalMatrix;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.SingularValueDecomposition;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The oracles are the definition of an eigenpair, and Commons Math's singular values. */
class SymmetricEigenTest {
  enum Kind {
    DIAGONAL,
    ONE_HOT_GROUPS,
    LOW_RANK,
    GRADED,
    CONSTANT_AND_REPEATED_COLUMNS
  }

  @ParameterizedTest
  @EnumSource
  void findsTheLargestOrthonormalEigenpairs(Kind kind) {
    Random random = new Random(1);
    for (int turn = 0; turn < 6; turn++) {
      int n = 95 + 5 * turn + random.nextInt(5);
      int k = turn % 3 == 2 ? n : 1 + random.nextInt(n);
      RealMatrix rows = rows(kind, n, random);
      RealMatrix scatter = rows.transpose().multiply(rows);
      RealMatrix matrix = scatter.scalarMultiply(1 / scatter.getTrace());
      Eigenpairs found = SymmetricEigen.largest(matrix.getData(), k, () -> {});
      RealMatrix vectors = MatrixUtils.createRealMatrix(found.vectors());
      assertThat(found.values())
          .containsExactly(
              Arrays.copyOf(new SingularValueDecomposition(matrix).getSingularValues(), k),
              within(1e-13));
      assertThat(
              vectors
                  .multiply(matrix)
                  .subtract(new DiagonalMatrix(found.values()).multiply(vectors))
                  .getNorm())
          .isLessThan(1e-12);
      assertThat(
              vectors
                  .multiply(vectors.transpose())
                  .subtract(MatrixUtils.createRealIdentityMatrix(k))
                  .getNorm())
          .isLessThan(1e-12);
    }
  }

  private static RealMatrix rows(Kind kind, int n, Random random) {
    int group = 2 + random.nextInt(60);
    double[][] rows = new double[kind == Kind.LOW_RANK ? 3 : n][n];
    for (int i = 0; i < rows.length; i++) {
      for (int j = 0; j < n; j++) {
        rows[i][j] =
            switch (kind) {
              case DIAGONAL -> i == j ? random.nextInt(3) : 0;
              case ONE_HOT_GROUPS -> i / group == j / group ? (i == j ? 1 : 0) - 1.0 / group : 0;
              case LOW_RANK -> random.nextGaussian();
              case GRADED -> random.nextGaussian() * Math.pow(10, -(j * 7 % n) / 8.0);
              case CONSTANT_AND_REPEATED_COLUMNS ->
                  j % 3 == 0 ? 0 : j % 3 == 1 ? random.nextGaussian() : rows[i][j - 1];
            };
      }
    }
    return MatrixUtils.createRealMatrix(rows);
  }
}
