package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.ColumnMoments;
import io.gradring.ml.rows.MomentSums;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Learns each element's mean, standard deviation, minimum and maximum, as MLlib defines them. */
record VectorStatistics(int input, int output) implements Step.Fitting {
  static final int MEAN = 0;
  static final int DEVIATION = 1;
  static final int MIN = 2;
  static final int MAX = 3;

  /** The sums of so many elements take about 100 MiB of a rank's heap. */
  private static final int MAX_SIZE = 1 << 20;

  @Override
  public int[] inputs() {
    return new int[] {input};
  }

  @Override
  public Reduction start(RowValues row) {
    return new Sums(row.vector(input));
  }

  private static final class Sums implements Reduction {
    private final VectorBuffer vector;
    private int size;
    private long rows;
    private MomentSums moments = new MomentSums(0);

    /** The negated minima, and then the maxima. NaN counts for neither. */
    private double[] extremes = new double[0];

    private long[] entries = new long[0];

    Sums(VectorBuffer vector) {
      this.vector = vector;
    }

    @Override
    public boolean apply() throws BadInputException {
      if (vector.isNull || (rows > 0 && vector.size != size)) {
        throw new BadInputException("a scaler meets a null, or vectors of different sizes");
      } else if (rows++ == 0) {
        allocate(vector.size);
      }
      moments.addRow(vector.isDense ? null : vector.indices, vector.values, vector.count);
      for (int entry = 0; entry < vector.count; entry++) {
        int index = vector.index(entry);
        double value = vector.values[entry];
        if (-value > extremes[index]) {
          extremes[index] = -value;
        }
        if (value > extremes[size + index]) {
          extremes[size + index] = value;
        }
        entries[index]++;
      }
      return true;
    }

    @Override
    public Optional<Fitted> merge(Communicator communicator) throws BadInputException {
      int[] sizes = {size, rows == 0 ? Integer.MIN_VALUE : -size};
      communicator.allReduce(sizes, Op.MAX);
      if (sizes[0] == 0 || sizes[0] != -sizes[1]) {
        throw new BadInputException("a scaler meets no elements, or vectors of different sizes");
      } else if (rows == 0) {
        allocate(sizes[0]);
      }
      for (int at = 0; at < extremes.length; at++) {
        extremes[at] = entries[at % size] < rows ? Math.max(extremes[at], 0) : extremes[at];
      }
      communicator.allReduce(extremes, Op.MAX);
      if (Arrays.stream(extremes).anyMatch(Double::isInfinite)) {
        throw new BadInputException("a scaler meets an infinite value");
      }
      ColumnMoments merged = MomentSums.merge(communicator, size, List.of(moments));
      double[][] found = new double[MAX + 1][size];
      for (int index = 0; index < size; index++) {
        double mean = merged.means()[index];
        found[MIN][index] = 0 - extremes[index];
        found[MAX][index] = extremes[size + index];
        // A later scaler would blow up what rounding leaves of a constant.
        boolean constant = found[MIN][index] == found[MAX][index] && !Double.isNaN(mean);
        found[MEAN][index] = constant ? found[MAX][index] : mean;
        found[DEVIATION][index] = merged.sampleFactor() == 0 ? 0 : merged.deviation(index, true);
      }
      return Optional.of(Fitted.ofNumbers(found));
    }

    private void allocate(int length) throws BadInputException {
      if (length > MAX_SIZE) {
        throw new BadInputException("a scaler's vectors have more than " + MAX_SIZE + " elements");
      }
      size = length;
      moments = new MomentSums(size);
      entries = new long[size];
      extremes = new double[2 * size];
      Arrays.fill(extremes, -Double.MAX_VALUE);
    }
  }
}
