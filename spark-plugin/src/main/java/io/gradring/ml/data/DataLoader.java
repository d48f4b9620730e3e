package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.checkpoint.RowChecksum;
import java.util.Arrays;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** Reads a rank's blocks into a {@link RowStore}, and agrees with the others on their summary. */
public final class DataLoader {

  /** Refuses vectors of a size, before anything of that size is allocated. */
  public interface SizeCheck {
    void check(int columns) throws BadInputException;
  }

  private final InputSpec input;
  private final SizeCheck sizeCheck;
  private final @Nullable RowChecksum checksum;
  private final MomentSums labelMoments = new MomentSums(1);
  private @Nullable MomentSums featureMoments;
  private int columns = -1;
  private long rows;

  private double weight;
  private double[] classWeights = new double[0];

  private DataLoader(InputSpec input, boolean checksummed, SizeCheck sizeCheck) {
    this.input = input;
    this.sizeCheck = sizeCheck;
    this.checksum = checksummed ? new RowChecksum() : null;
  }

  /** Reads this rank's blocks into {@code rows}. This is a collective call. */
  public static DataSummary load(
      InternalCommunicator communicator,
      Iterator<Object[]> blocks,
      InputSpec input,
      boolean checksummed,
      SizeCheck sizeCheck,
      RowStore rows)
      throws BadInputException {
    DataLoader loader = new DataLoader(input, checksummed, sizeCheck);
    BlockJoiner dense = new BlockJoiner(communicator.memoryLimits(), rows);
    BlockJoiner sparse = new BlockJoiner(communicator.memoryLimits(), rows);
    String problem = "";
    try {
      while (blocks.hasNext()) {
        HeapBlock block = HeapBlock.fromArrays(blocks.next());
        loader.add(block);
        (block.isSparse() ? sparse : dense).add(block, loader.classWeights.length);
      }
      dense.flush();
      sparse.flush();
    } catch (BadInputException bad) {
      problem = String.valueOf(bad.getMessage());
    }
    BadInputException.agree(communicator, problem);
    loader.merge(communicator);
    return loader.summarise(communicator);
  }

  private DataSummary summarise(Communicator communicator) {
    ColumnMoments features =
        input.stack() > 0 ? ColumnMoments.NONE : featureMoments().merge(communicator);
    ColumnMoments labels =
        input.classes() > 0 ? ColumnMoments.NONE : labelMoments.merge(communicator);
    return new DataSummary(
        columns,
        rows,
        weight,
        classWeights,
        checksum == null ? FitIdentity.NONE : checksum.merge(communicator, rows, columns),
        features,
        labels);
  }

  private MomentSums featureMoments() {
    if (featureMoments == null) {
      featureMoments = new MomentSums(columns);
    }
    return featureMoments;
  }

  private void add(HeapBlock block) throws BadInputException {
    if (columns >= 0 && columns != block.columns()) {
      throw BadInputException.mixedSizes(input, columns, block.columns());
    }
    if (columns < 0) {
      checkSize(block.columns());
    }
    columns = block.columns();

    rows += block.rows();
    labelMoments.addDense(block.labels(), block.weights());
    for (int row = 0; row < block.rows(); row++) {
      weight += block.weights()[row];
      if (input.classes() > 0) {
        int label = (int) block.labels()[row];
        if (label >= classWeights.length) {
          classWeights = Arrays.copyOf(classWeights, label + 1);
        }
        classWeights[label] += block.weights()[row];
      }
      if (checksum != null) {
        addRow(block, row, checksum);
      }
    }
    if (input.stack() == 0) {
      if (block.isSparse()) {
        featureMoments().addSparse(block);
      } else {
        featureMoments().addDense(block.values(), block.weights());
      }
    }
  }

  private void checkSize(int size) throws BadInputException {
    if (size == 0 || size > DataSummary.MOST_COEFFICIENTS) {
      throw new BadInputException(
          "the column '%s' has vectors of size %d. It must be from 1 to %d"
              .formatted(input.features(), size, DataSummary.MOST_COEFFICIENTS));
    }
    sizeCheck.check(size);
  }

  private void merge(Communicator communicator) throws BadInputException {
    int[] most = {columns, columns < 0 ? Integer.MIN_VALUE : -columns, classWeights.length};
    communicator.allReduce(most, Op.MAX);
    if (most[0] < 0) {
      throw new BadInputException(
          "the column '" + input.features() + "' has no rows: the data is empty");
    } else if (most[0] != -most[1]) {
      throw BadInputException.mixedSizes(input, -most[1], most[0]);
    }
    columns = most[0];
    long[] counts = {rows};
    communicator.allReduce(counts, Op.SUM);
    rows = counts[0];

    double[] weights = Arrays.copyOf(classWeights, most[2] + 1);
    weights[most[2]] = weight;
    communicator.allReduce(weights, Op.SUM);
    classWeights = Arrays.copyOf(weights, most[2]);
    weight = weights[most[2]];
    if (weight == 0 || Double.isInfinite(weight)) {
      throw new BadInputException(
          "the weights in the column '%s' add up to %s".formatted(input.weight(), weight));
    }
  }

  private static void addRow(HeapBlock block, int row, RowChecksum checksum) {
    int first = block.isSparse() ? block.starts()[row] : row * block.columns();
    int end = block.isSparse() ? block.starts()[row + 1] : first + block.columns();
    checksum.beginRow(block.labels()[row], block.weights()[row]);
    for (int e = first; e < end; e++) {
      checksum.add(block.isSparse() ? block.indices()[e] : e - first, block.values()[e]);
    }
    checksum.endRow();
  }
}
