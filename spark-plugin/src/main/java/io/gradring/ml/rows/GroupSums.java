package io.gradring.ml.rows;

import io.gradring.ml.checkpoint.RowChecksum;
import io.gradring.ml.rows.input.HeapBlock;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** What one rank adds up over one group's rows, towards a {@link DataSummary}. */
final class GroupSums {
  final MomentSums labels = new MomentSums(1);
  final @Nullable RowChecksum checksum;
  @Nullable MomentSums features;
  long rows;
  double weight;
  double[] classWeights = new double[0];

  private final boolean hasClasses;
  private final boolean needsMoments;

  GroupSums(boolean hasClasses, boolean needsMoments, boolean checksummed) {
    this.hasClasses = hasClasses;
    this.needsMoments = needsMoments;
    this.checksum = checksummed ? new RowChecksum() : null;
  }

  void add(HeapBlock block) {
    rows += block.rows();
    labels.addDense(block.labels(), block.weights());
    for (int row = 0; row < block.rows(); row++) {
      weight += block.weights()[row];
      if (hasClasses) {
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
    if (needsMoments) {
      if (features == null) {
        features = new MomentSums(block.columns());
      }
      if (block.isSparse()) {
        features.addSparse(block);
      } else {
        features.addDense(block.values(), block.weights());
      }
    }
  }

  private static void addRow(HeapBlock block, int row, RowChecksum checksum) {
    int first = block.start(row);
    int end = block.start(row + 1);
    checksum.beginRow(block.labels()[row], block.weights()[row]);
    for (int e = first; e < end; e++) {
      checksum.add(block.isSparse() ? block.indices()[e] : e - first, block.values()[e]);
    }
    if (block.offsets().length > 0) {
      checksum.add(block.columns(), block.offsets()[row]);
    }
    checksum.endRow();
  }
}
