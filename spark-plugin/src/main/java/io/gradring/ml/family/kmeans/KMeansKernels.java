package io.gradring.ml.family.kmeans;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;
import static io.gradring.kernel.HostElements.setInteger;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import org.jspecify.annotations.Nullable;

/**
 * The kernels in kmeans_kernels.h. Rows are compressed if they have {@code starts}. With a {@code
 * unit} of 1, each counts as divided by its length. Norms are squared.
 */
final class KMeansKernels {
  private KMeansKernels() {}

  private interface WarpPerRow extends Kernel {
    @Override
    default long usefulBlocks(long rows) {
      return (rows * WARP_THREADS + BLOCK_THREADS - 1) / BLOCK_THREADS;
    }
  }

  /** Where the entries of rows are, dense or compressed. */
  interface Entries {
    long columns();

    @Nullable Tensor starts();

    default long first(long row) {
      Tensor starts = starts();
      return starts == null ? row * columns() : getInteger(starts, row);
    }

    default long column(@Nullable Tensor indices, long entry) {
      return indices == null ? entry % columns() : getInteger(indices, entry);
    }
  }

  record SquaredNorms(
      long rows,
      long columns,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Operand(count = "rows", type = FLOAT64) Tensor norms)
      implements WarpPerRow, Entries {
    @Override
    public void runInJava(long row) {
      double sum = 0;
      for (long e = first(row); e < first(row + 1); e++) {
        sum += get(values, e) * get(values, e);
      }
      set(norms, row, sum);
    }
  }

  /** Under the cosine distance, a row counts with its weight over its length. */
  record DivideByLengths(
      long n,
      @Operand(count = "n", type = FLOAT64) Tensor weights,
      @Operand(count = "n", type = FLOAT64) Tensor norms,
      @Operand(count = "n", type = FLOAT64) Tensor factors)
      implements Kernel {
    @Override
    public void runInJava(long i) {
      set(factors, i, get(weights, i) * scale(1, norms, i));
    }
  }

  /** Needs no tiles, so it can take any run of a chunk's rows. */
  record SparseCenterProducts(
      long rows,
      @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      long k,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor byColumn,
      @Operand(count = "rows * k", type = FLOAT64) Tensor products)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return k;
    }

    @Override
    public void runInJava(long row) {
      for (long j = 0; j < k; j++) {
        double sum = 0;
        for (long e = getInteger(starts, row); e < getInteger(starts, row + 1); e++) {
          sum += get(values, e) * get(byColumn, getInteger(indices, e) * k + j);
        }
        set(products, row * k + j, sum);
      }
    }
  }

  /**
   * Lowers each bound by how far its centre moved, and counts those within the row's last distance.
   */
  record LoosenBounds(
      long rows,
      long k,
      @Operand(count = "k", type = FLOAT64) Tensor moves,
      double rounding,
      @Operand(count = "rows", type = FLOAT64) Tensor squares,
      @Operand(count = "rows * k", type = FLOAT64) Tensor bounds,
      @Operand(count = "1", type = FLOAT64) Tensor total)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return k;
    }

    @Override
    public void runInJava(long row) {
      for (long j = 0; j < k; j++) {
        double bound = Math.max(0, get(bounds, row * k + j) - get(moves, j) * (1 + rounding));
        set(bounds, row * k + j, bound);
        add(total, 0, bound * bound <= get(squares, row) ? 1 : 0);
      }
    }
  }

  /**
   * Finds each row's nearest centre, the first of equals, and its squared distance. It measures
   * only the distances that their bounds leave open.
   *
   * @param normErrors what each centre's norm lost in rounding
   * @param guessed 1 if {@code bounds} are left from an earlier pass, and {@code nearest} holds the
   *     centres to try first; 0 if {@code bounds} holds the products of the rows and the centres
   * @param keeps 1 to leave bounds for the next pass, tight where they were measured, as a guessed
   *     pass must; 0 to leave the products as they are
   */
  record NearestCenters(
      long rows,
      long columns,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Nullable @Operand(count = Operand.UNCHECKED, type = INT32) Tensor indices,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      @Operand(count = "rows", type = FLOAT64) Tensor norms,
      long unit,
      long k,
      @Operand(count = "k * columns", type = FLOAT64) Tensor centers,
      @Operand(count = "k", type = FLOAT64) Tensor centerNorms,
      @Operand(count = "k", type = FLOAT64) Tensor normErrors,
      double rounding,
      long guessed,
      long keeps,
      @Operand(count = "rows * k", type = FLOAT64) Tensor bounds,
      @Operand(count = "rows", type = INT32) Tensor nearest,
      @Operand(count = "rows", type = FLOAT64) Tensor squares)
      implements WarpPerRow, Entries {
    @Override
    public void runInJava(long row) {
      long guess = guessed == 0 ? minBound(row) : getInteger(nearest, row);
      for (long j = 0; keeps != 0 && guessed == 0 && j < k; j++) {
        set(bounds, row * k + j, Math.sqrt(squareBound(row, j)));
      }
      long best = guess;
      double least = measure(row, guess);
      for (long j = 0; j < k; j++) {
        double bound = keeps == 0 ? Math.sqrt(squareBound(row, j)) : get(bounds, row * k + j);
        if (j != guess && bound <= Math.sqrt(least) * (1 + rounding)) {
          double square = measure(row, j);
          if (square < least || (square == least && j < best)) {
            best = j;
            least = square;
          }
        }
      }
      setInteger(nearest, row, INT32, best);
      set(squares, row, least);
    }

    private double squareBound(long row, long center) {
      double norm = unit == 0 ? get(norms, row) : 1;
      return Math.max(
          0,
          (1 - rounding) * (norm + get(centerNorms, center))
              - 2 * scale(unit, norms, row) * get(bounds, row * k + center));
    }

    private long minBound(long row) {
      long least = 0;
      for (long j = 1; j < k; j++) {
        least = squareBound(row, j) < squareBound(row, least) ? j : least;
      }
      return least;
    }

    private double measure(long row, long center) {
      double scale = scale(unit, norms, row);
      double square = 0;
      double rest = get(centerNorms, center);
      double error = get(normErrors, center);
      for (long e = first(row); e < first(row + 1); e++) {
        double c = get(centers, center * columns + column(indices, e));
        double apart = scale * get(values, e) - c;
        double less = rest - c * c;
        error += (rest - less) - c * c;
        rest = less;
        square += apart * apart;
      }
      square += starts == null ? 0 : Math.max(0, rest + error);
      if (keeps != 0) {
        set(bounds, row * k + center, Math.sqrt(square));
      }
      return square;
    }
  }

  private static double scale(long unit, Tensor norms, long row) {
    return unit == 0 ? 1 : 1 / Math.sqrt(get(norms, row));
  }
}
