package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.BadInputException;
import java.util.Iterator;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.jspecify.annotations.Nullable;

/**
 * Raw rows after their stages, with the fields that a fit reads. It ends at a problem. A row is
 * valid until the next call.
 */
final class EncodedRows implements Iterator<InternalRow> {
  private final RawRows rows;
  private final Step.RowOperation[] operations;
  private final VectorBuffer features;
  private final int[] numbers;
  private final @Nullable IntUnaryOperator groups;
  private final boolean frees;

  private @Nullable RawBatch batch;
  private int nextBatch;
  private int endBatch;
  private int nextRow;
  private @Nullable InternalRow ahead;
  private @Nullable BadInputException problem;

  EncodedRows(
      Encoding encoding,
      RawRows rows,
      Fitted[] fitted,
      @Nullable IntUnaryOperator groups,
      boolean frees) {
    this.rows = rows;
    this.operations = encoding.plan().bind(rows.cursor().row(), fitted, encoding.outputs());
    this.features = rows.cursor().row().vector(encoding.features());
    this.numbers = encoding.numbers().stream().mapToInt(Integer::intValue).toArray();
    this.groups = groups;
    this.frees = frees;
  }

  /** Lets it go on through so many more batches. Returns false if there are none. */
  boolean admit(int batches) {
    endBatch = Math.min(rows.batches(), nextBatch + batches);
    return problem == null && nextBatch < endBatch;
  }

  Optional<BadInputException> problem() {
    return Optional.ofNullable(problem);
  }

  @Override
  public boolean hasNext() {
    while (ahead == null && problem == null) {
      if (batch != null && nextRow < batch.rows()) {
        encode(batch, nextRow++);
      } else if (nextBatch < endBatch) {
        batch = rows.batch(nextBatch++);
        nextRow = 0;
        rows.dropBefore(frees ? nextBatch : 0);
      } else {
        break;
      }
    }
    return ahead != null;
  }

  @Override
  public InternalRow next() {
    InternalRow row = Objects.requireNonNull(hasNext() ? ahead : null);
    ahead = null;
    return row;
  }

  private void encode(RawBatch from, int index) {
    rows.cursor().select(from, index);
    try {
      if (!FeaturePlan.apply(operations)) {
        return;
      }
    } catch (BadInputException bad) {
      problem = bad;
      return;
    }
    @Nullable Object[] fields = new Object[1 + numbers.length];
    fields[0] = features.isNull ? null : features.asStruct();
    for (int i = 0; i < numbers.length; i++) {
      double value =
          numbers[i] == Step.NO_SLOT ? RowValues.NULL : rows.cursor().row().numbers[numbers[i]];
      fields[1 + i] = RowValues.isNull(value) ? null : value;
    }
    if (groups != null) {
      fields[numbers.length] = (double) groups.applyAsInt(from.groups()[index]);
    }
    ahead = new GenericInternalRow(fields);
  }
}
