package io.gradring.ml.family.tree;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The first pass over a rank's rows: it keeps MLlib's sample, and sums what sets the scales. */
final class RowSample implements OrderedRows.Visitor {
  /** A dense row has no {@code indices}. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record SampledRow(int @Nullable [] indices, double[] values, double weight) {}

  private static final int DRAWN_AT_ONCE = 4096;

  final List<SampledRow> rows = new ArrayList<>();

  /** Turns any sum of weights into a long. */
  final double weightScale;

  private final RowDraws draws;
  private final byte[] drawn = new byte[DRAWN_AT_ONCE];
  private final long[] weight = {0};

  /** The negated least label, and the largest. */
  private final double[] labels = {-Double.MAX_VALUE, -Double.MAX_VALUE};

  private long undrawn;
  private int next = DRAWN_AT_ONCE;

  /** This is a collective call. */
  RowSample(
      Communicator communicator, OrderedRows ordered, DataSummary summary, BinSettings settings)
      throws BadInputException {
    draws =
        RowDraws.ofSample(
            ordered.stretches(), settings.sampleFraction(summary.rows()), settings.seed());
    undrawn = ordered.stretches().stream().mapToLong(OrderedRows.Stretch::rows).sum();
    weightScale = FixedPoint.scaleFor(summary.weight());
    ordered.forEach(this);
    communicator.allReduce(weight, Op.SUM);
    communicator.allReduce(labels, Op.MAX);
  }

  @Override
  public void visit(HeapBlock block, int row) {
    if (next == DRAWN_AT_ONCE) {
      draws.next(drawn, (int) Math.min(undrawn, DRAWN_AT_ONCE));
      undrawn -= DRAWN_AT_ONCE;
      next = 0;
    }
    weight[0] += Math.round(block.weights()[row] * weightScale);
    labels[0] = Math.max(labels[0], -block.labels()[row]);
    labels[1] = Math.max(labels[1], block.labels()[row]);
    if (drawn[next++] > 0) {
      int from = block.start(row);
      int to = block.start(row + 1);
      rows.add(
          new SampledRow(
              block.isSparse() ? Arrays.copyOfRange(block.indices(), from, to) : null,
              Arrays.copyOfRange(block.values(), from, to),
              block.weights()[row]));
    }
  }

  /** Of all ranks' rows, with the same bits on any number of workers. */
  double weight() {
    return (double) weight[0] / weightScale;
  }

  /** 0, unless the labels lie so far from it that their squares would lose their differences. */
  double labelCentre() {
    double middle = labels[1] / 2 - labels[0] / 2;
    return labels[1] + labels[0] < Math.abs(middle) / 4 ? middle : 0;
  }
}
