package io.gradring.ml.family.pca;

import io.gradring.failure.RankHealth;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.math3.util.MathArrays;

/**
 * Knyazev's locally optimal block conjugate gradients, for the largest eigenpairs of a positive
 * semidefinite matrix with a trace of 1. The caller multiplies the {@link #directions} by the
 * matrix, and passes the products to {@link #advance}.
 *
 * <p>Each step takes the best vectors from the span of three blocks: the last best, their last
 * change, and their residuals. The blocks are kept orthonormal, which keeps that step stable.
 */
final class Lobpcg {
  /** A residual that is this small beside its eigenvalue has converged. */
  private static final double TOLERANCE = 1e-9;

  /** The rounding of a product, beside the largest numbers that go into it. */
  private static final double ROUNDING = 1e-14;

  /** A vector that keeps less of its squared length beside the earlier ones adds nothing. */
  private static final double INDEPENDENT = 1e-10;

  private final int wanted;
  private final double meanLength;
  private final RankHealth health;

  /** The best vectors and their change, once there are any; and the matrix times those. */
  private List<VectorBlock> basis = List.of();

  private List<VectorBlock> products = List.of();
  private VectorBlock directions;
  private double[] values = new double[0];
  private double error = Double.POSITIVE_INFINITY;

  /**
   * @param start is taken over. Its vectors past those {@code wanted} speed up the last of them
   * @param meanLength that of the rows' mean, in the matrix's scale, which adds to the rounding
   */
  Lobpcg(VectorBlock start, int wanted, double meanLength, RankHealth health) {
    this.wanted = wanted;
    this.meanLength = meanLength;
    this.health = health;
    VectorBlock once = orthonormal(start, start.dots(start), j -> true);
    this.directions = orthonormal(once, once.dots(once), j -> true);
  }

  /** There are none once the wanted vectors have converged. */
  VectorBlock directions() {
    return directions;
  }

  VectorBlock vectors() {
    return basis.get(0);
  }

  double[] values() {
    return values;
  }

  /** The largest residual of a wanted vector, beside the largest eigenvalue. */
  double error() {
    return error;
  }

  /** Takes over {@code multiplied}. */
  void advance(VectorBlock multiplied) {
    List<VectorBlock> span = Stream.concat(basis.stream(), Stream.of(directions)).toList();
    List<VectorBlock> images = Stream.concat(products.stream(), Stream.of(multiplied)).toList();
    int width = span.get(0).width;
    Eigenpairs best = SymmetricEigen.largest(projected(span, images), width, health::check);
    double[][] change = change(best.vectors());
    values = best.values();
    basis = List.of(VectorBlock.combine(span, best.vectors()), VectorBlock.combine(span, change));
    span.forEach(VectorBlock::close);
    products =
        List.of(VectorBlock.combine(images, best.vectors()), VectorBlock.combine(images, change));
    images.forEach(VectorBlock::close);
    directions = nextDirections();
  }

  private static double[][] projected(List<VectorBlock> span, List<VectorBlock> images) {
    int size = span.stream().mapToInt(block -> block.width).sum();
    double[][] matrix = new double[size][size];
    for (int a = 0, row = 0; a < span.size(); row += span.get(a++).width) {
      for (int b = a, column = row; b < span.size(); column += span.get(b++).width) {
        double[][] dots = span.get(a).dots(images.get(b));
        for (int i = 0; i < dots.length; i++) {
          for (int j = 0; j < dots[i].length; j++) {
            matrix[row + i][column + j] = dots[i][j];
            matrix[column + j][row + i] = dots[i][j];
          }
        }
      }
    }
    return matrix;
  }

  /** What the best vectors took from outside the last best, made orthonormal to them. */
  private static double[][] change(double[][] best) {
    List<double[]> all = new ArrayList<>(Arrays.asList(best));
    for (double[] vector : best) {
      double[] part = vector.clone();
      Arrays.fill(part, 0, best.length, 0);
      double before = SymmetricEigen.dot(part, part, part.length);
      for (int twice = 0; twice < 2; twice++) {
        for (double[] earlier : all) {
          SymmetricEigen.addScaled(
              -SymmetricEigen.dot(earlier, part, part.length), earlier, part, part.length);
        }
      }
      double after = SymmetricEigen.dot(part, part, part.length);
      if (after > Math.max(INDEPENDENT * before, ROUNDING * ROUNDING)) {
        all.add(MathArrays.scale(1 / Math.sqrt(after), part));
      }
    }
    return all.subList(best.length, all.size()).toArray(double[][]::new);
  }

  private VectorBlock nextDirections() {
    int width = values.length;
    double[][] ofBoth = new double[width][2 * width];
    for (int j = 0; j < width; j++) {
      ofBoth[j][j] = 1;
      ofBoth[j][width + j] = -values[j];
    }
    VectorBlock residuals = VectorBlock.combine(List.of(products.get(0), basis.get(0)), ofBoth);
    double[][] gram = projectOut(residuals);
    double floor = ROUNDING * (values[0] + meanLength * Math.sqrt(values[0]));
    IntPredicate open = j -> Math.sqrt(gram[j][j]) > TOLERANCE * values[j] + floor;
    error =
        IntStream.range(0, wanted).mapToDouble(j -> Math.sqrt(gram[j][j])).max().orElseThrow()
            / values[0];
    boolean converged = IntStream.range(0, wanted).noneMatch(open);
    VectorBlock once = orthonormal(residuals, gram, j -> !converged && open.test(j));
    // A vector that was mostly in the basis has become short, and is only rounding.
    double[][] again = projectOut(once);
    return orthonormal(once, again, j -> again[j][j] > INDEPENDENT);
  }

  /** Removes what the block has of the basis, and returns its vectors' dot products. */
  private double[][] projectOut(VectorBlock block) {
    basis.forEach(known -> block.add(-1, known, block.dots(known), 0));
    return block.dots(block);
  }

  /**
   * Gram-Schmidt on the {@code chosen} vectors, worked out on their dot products. It frees the
   * block.
   */
  private static VectorBlock orthonormal(VectorBlock block, double[][] gram, IntPredicate chosen) {
    int width = block.width;
    List<double[]> coefficients = new ArrayList<>();
    for (int j : IntStream.range(0, width).filter(chosen).toArray()) {
      double[] next = new double[width];
      next[j] = 1;
      double left = gram[j][j];
      for (double[] earlier : coefficients) {
        double shared = SymmetricEigen.dot(earlier, gram[j], width);
        SymmetricEigen.addScaled(-shared, earlier, next, width);
        left -= shared * shared;
      }
      if (left > INDEPENDENT * gram[j][j]) {
        coefficients.add(MathArrays.scale(1 / Math.sqrt(left), next));
      }
    }
    try (block) {
      return VectorBlock.combine(List.of(block), coefficients.toArray(double[][]::new));
    }
  }
}
