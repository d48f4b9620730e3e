package io.gradring.ml.feature;

import io.gradring.ml.feature.column.Dictionary;
import io.gradring.ml.feature.column.RawBatch;
import io.gradring.ml.feature.column.RawCursor;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.feature.stage.ColumnFunction;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * Applies fitted stages to a partition's raw batches, and gives rows of some of the slots. As with
 * Spark's own, each is valid until the next.
 */
record StagedRows(RawLayout layout, List<Application> applications, List<Integer> outputs)
    implements FlatMapFunction<Iterator<RawBatch>, InternalRow> {
  /** Dictionaries start afresh when they have grown to this size. */
  private static final long MAX_DICTIONARY_BYTES = 16 << 20;

  /** One function, which takes one slot, or a {@code struct} of several. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Application(
      StageExpression.Call call, int[] inputs, boolean struct, int output, boolean givesVector)
      implements Serializable {}

  @Override
  public Iterator<InternalRow> call(Iterator<RawBatch> batches) {
    return new Iterator<>() {
      private Evaluation evaluation = new Evaluation();
      private @Nullable RawBatch batch;
      private int next;

      @Override
      public boolean hasNext() {
        while ((batch == null || next == batch.rows()) && batches.hasNext()) {
          if (evaluation.quota.bytes() > MAX_DICTIONARY_BYTES) {
            evaluation = new Evaluation();
          }
          batch = evaluation.recode(batches.next());
          next = 0;
        }
        return batch != null && next < batch.rows();
      }

      @Override
      public InternalRow next() {
        return evaluation.of(Objects.requireNonNull(hasNext() ? batch : null), next++);
      }
    };
  }

  private final class Evaluation {
    final Dictionary.Quota quota = new Dictionary.Quota(Long.MAX_VALUE);

    private final RawCursor cursor = new RawCursor(layout, quota);
    private final RowValues row = cursor.row();
    private final Step.@Nullable RowOperation[] operations =
        new Step.RowOperation[applications.size()];
    private final int[] fields = outputs.stream().mapToInt(Integer::intValue).toArray();
    private final @Nullable VectorBuffer[] vectors = new VectorBuffer[layout.slots()];

    private final boolean[] isText = new boolean[layout.slots()];

    Evaluation() {
      layout.texts().forEach(slot -> isText[slot] = true);
      layout.vectors().forEach(slot -> vectors[slot] = row.vector(slot));
      for (int i = 0; i < operations.length; i++) {
        Application each = applications.get(i);
        ColumnFunction function = each.call.function();
        vectors[each.output] = each.givesVector ? row.vector(each.output) : null;
        operations[i] = function == null ? null : function.bind(row, each.inputs, each.output);
      }
    }

    RawBatch recode(RawBatch batch) {
      try {
        return cursor.recode(batch);
      } catch (BadInputException impossible) {
        throw new IllegalStateException("These dictionaries have no limit", impossible);
      }
    }

    InternalRow of(RawBatch batch, int index) {
      cursor.select(batch, index);
      for (int i = 0; i < operations.length; i++) {
        if (!succeeds(operations[i])) {
          applyMllib(applications.get(i));
        }
      }
      return boxed(fields);
    }

    private static boolean succeeds(Step.@Nullable RowOperation operation) {
      try {
        return operation != null && operation.apply();
      } catch (BadInputException forMllib) {
        return false;
      }
    }

    private void applyMllib(Application each) {
      Object result =
          each.call.applyMllib(each.struct ? boxed(each.inputs) : boxed(each.inputs[0]));
      VectorBuffer vector = vectors[each.output];
      if (vector == null) {
        row.numbers[each.output] = result == null ? RowValues.NULL : (Double) result;
      } else if (result == null) {
        vector.isNull = true;
      } else {
        vector.read((InternalRow) result);
      }
    }

    private InternalRow boxed(int[] slots) {
      @Nullable Object[] values = new Object[slots.length];
      for (int i = 0; i < slots.length; i++) {
        values[i] = boxed(slots[i]);
      }
      return new GenericInternalRow(values);
    }

    private @Nullable Object boxed(int slot) {
      VectorBuffer vector = vectors[slot];
      double number = row.numbers[slot];
      if (vector != null) {
        return vector.isNull ? null : vector.asStruct();
      } else if (RowValues.isNull(number)) {
        return null;
      }
      return isText[slot]
          ? UTF8String.fromString(row.dictionary(slot).value((int) number))
          : number;
    }
  }
}
