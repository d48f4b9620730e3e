package io.gradring.ml.family.linear;

import io.gradring.Backend;
import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.RowSet;
import io.gradring.ml.rows.RowStore;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.sparse.SparseArrays;
import io.gradring.ml.rows.sparse.SparseRows;
import io.gradring.ml.rows.storage.RowBudget;
import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A copy of wide sparse rows with fewer columns, on which L-BFGS takes the same steps. In text and
 * hashed data most columns occur in one row only. Once standardised, the k such columns of a row
 * are equal up to sign, so one column that is √k times as long can stand for them.
 */
public final class MergedColumns implements AutoCloseable {
  /** A narrower model costs little beside its rows. */
  private static final int MIN_COLUMNS = 1 << 14;

  /** L-BFGS has about 40 vectors. */
  private static final long SOLVER_BYTES_PER_COEFFICIENT = 40 * Double.BYTES;

  private static final int DROPPED = -1;
  private static final int IN_ONE_ROW = -2;

  private final RowStore copy;
  private final RowSet merged;
  private final int featureCount;

  /** Each column of the original rows has a feature, a merged column, and their ratio. */
  private final int[] features;

  private final int[] targets;
  private final double[] factors;

  /**
   * Empty unless the copy takes less memory than it saves the solver, which is also about where it
   * saves time. A GPU's passes are too quick to gain. This is a collective call.
   *
   * @param width the coefficients for each column
   */
  public static Optional<MergedColumns> of(
      InternalCommunicator communicator, RowSet set, int width) {
    DataSummary summary = set.summary();
    if (communicator.backend() != Backend.HOST || summary.columns() < MIN_COLUMNS) {
      return Optional.empty();
    }
    PackedRows rows = set.rows().asFloat64();
    int[] features =
        rows.keptFeatures().orElseGet(() -> IntStream.range(0, summary.columns()).toArray());
    long[] maxBytes = {rows.hasDense() ? Long.MAX_VALUE : rows.bytes()};
    communicator.allReduce(maxBytes, Op.MAX);
    double columnsToSave =
        (double) maxBytes[0] * communicator.size() / SOLVER_BYTES_PER_COEFFICIENT / width;
    if (features.length < Math.max(MIN_COLUMNS, columnsToSave)) {
      return Optional.empty();
    }

    int[] numbers = countEntries(communicator, rows, features.length);
    int shared = 0;
    for (int column = 0; column < numbers.length; column++) {
      boolean varies =
          column < features.length && summary.featureMoments().variances()[features[column]] > 0;
      numbers[column] = !varies ? DROPPED : numbers[column] == 1 ? IN_ONE_ROW : shared++;
    }
    int[] mergedByRank = new int[communicator.size()];
    mergedByRank[communicator.rank()] = countRowsToMerge(rows, numbers);
    communicator.allReduce(mergedByRank, Op.SUM);
    int columns = shared + Arrays.stream(mergedByRank).sum();
    if (columns == 0 || features.length - columns < columnsToSave) {
      return Optional.empty();
    }
    int firstMerged = shared + Arrays.stream(mergedByRank, 0, communicator.rank()).sum();
    return Optional.of(
        new MergedColumns(communicator, set, features, numbers, firstMerged, columns));
  }

  private MergedColumns(
      InternalCommunicator communicator,
      RowSet set,
      int[] features,
      int[] numbers,
      int firstMerged,
      int columns) {
    this.featureCount = set.summary().columns();
    this.features = features;
    this.targets = new int[features.length];
    this.factors = new double[features.length];
    this.copy =
        new RowStore(communicator, set.rows().chunkType(), RowBudget.exactly(Long.MAX_VALUE));
    PackedRows rows = set.rows().asFloat64();
    int nextMerged = firstMerged;
    for (int index = 0; index < rows.chunks(); index++) {
      nextMerged = addToCopy(rows.chunk(index), numbers, nextMerged, columns);
    }
    // So far only the rank that has a column's row knows where the column went.
    communicator.allReduce(targets, Op.SUM);
    communicator.allReduce(factors, Op.SUM);
    for (int column = 0; column < features.length; column++) {
      if (numbers[column] >= 0) {
        targets[column] = numbers[column];
        factors[column] = 1;
      }
    }
    DataSummary summary = set.summary();
    this.merged =
        new RowSet(
            copy.seal(),
            new DataSummary(
                columns,
                summary.rows(),
                summary.weight(),
                summary.classWeights(),
                summary.identity(),
                merge(summary.featureMoments(), columns),
                summary.labelMoments()));
  }

  public RowSet rows() {
    return merged;
  }

  /** The model of the original features that predicts the same, and has the same L2 penalty. */
  public LinearModel expand(LinearModel model) {
    int width = model.intercepts().length;
    int columns = merged.summary().columns();
    double[] coefficients = new double[featureCount * width];
    for (int k = 0; k < width; k++) {
      for (int column = 0; column < features.length; column++) {
        if (factors[column] != 0) {
          coefficients[k * featureCount + features[column]] =
              factors[column] * model.coefficients()[k * columns + targets[column]];
        }
      }
    }
    return new LinearModel(coefficients, model.intercepts());
  }

  @Override
  public void close() throws IOException {
    copy.close();
  }

  /** Counts over all ranks. One more column may hold the entries of those that never vary. */
  private static int[] countEntries(
      InternalCommunicator communicator, PackedRows rows, int columns) {
    int[] counts = new int[columns + 1];
    for (int index = 0; index < rows.chunks(); index++) {
      for (int column : read(rows.chunk(index)).indices()) {
        counts[column]++;
      }
    }
    communicator.allReduce(counts, Op.SUM);
    return counts;
  }

  private static int countRowsToMerge(PackedRows rows, int[] numbers) {
    int count = 0;
    for (int index = 0; index < rows.chunks(); index++) {
      SparseArrays entries = read(rows.chunk(index));
      for (int row = 0; row < rows.rowsIn(index); row++) {
        count += countInOneRow(entries, row, numbers) > 0 ? 1 : 0;
      }
    }
    return count;
  }

  private static int countInOneRow(SparseArrays entries, int row, int[] numbers) {
    int count = 0;
    for (int e = entries.starts()[row]; e < entries.starts()[row + 1]; e++) {
      count += numbers[entries.indices()[e]] == IN_ONE_ROW ? 1 : 0;
    }
    return count;
  }

  /** A merged column has a 1 in its row. Returns the number of the next. */
  private int addToCopy(DeviceChunk chunk, int[] numbers, int firstMerged, int columns) {
    SparseArrays entries = read(chunk);
    int[] starts = new int[chunk.rows() + 1];
    int[] indices = new int[entries.indices().length];
    double[] values = new double[indices.length];
    int nextMerged = firstMerged;
    int end = 0;
    for (int row = 0; row < chunk.rows(); row++) {
      int toMerge = countInOneRow(entries, row, numbers);
      for (int e = entries.starts()[row]; e < entries.starts()[row + 1]; e++) {
        int column = entries.indices()[e];
        if (numbers[column] >= 0) {
          indices[end] = numbers[column];
          values[end++] = entries.values()[e];
        } else if (numbers[column] == IN_ONE_ROW) {
          targets[column] = nextMerged;
          factors[column] = 1 / (toMerge * entries.values()[e]);
        }
      }
      if (toMerge > 0) {
        indices[end] = nextMerged++;
        values[end++] = 1;
      }
      starts[row + 1] = end;
    }
    copy.add(
        HeapBlock.of(
            columns,
            Tensors.toDoubles(chunk.labels()),
            Tensors.toDoubles(chunk.weights()),
            Arrays.copyOf(values, end),
            starts,
            Arrays.copyOf(indices, end)));
    return nextMerged;
  }

  /** A merged column gets a k-th of its real variance, which makes it √k times as long. */
  private ColumnMoments merge(ColumnMoments moments, int columns) {
    double[] means = new double[columns];
    double[] variances = new double[columns];
    for (int column = 0; column < features.length; column++) {
      double factor = factors[column];
      means[targets[column]] += factor * moments.means()[features[column]];
      variances[targets[column]] += factor * (factor * moments.variances()[features[column]]);
    }
    return new ColumnMoments(means, variances, moments.sampleFactor());
  }

  private static SparseArrays read(DeviceChunk chunk) {
    SparseRows sparse = Objects.requireNonNull(chunk.sparse());
    return new SparseArrays(
        sparse.columns(),
        Tensors.toInts(sparse.starts()),
        Tensors.toInts(sparse.indices()),
        Tensors.toDoubles(sparse.values()));
  }
}
