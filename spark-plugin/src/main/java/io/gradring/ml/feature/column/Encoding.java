package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowPacker;
import java.io.Serializable;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Where an estimator finds its columns among a plan's slots.
 *
 * @param numbers the label, the weight, the offset, the evaluator's weight and the validation flag,
 *     each of which may be {@link Step#NO_SLOT}
 * @param classes the label's
 */
public record Encoding(FeaturePlan plan, int features, List<Integer> numbers, Categories classes)
    implements Serializable {
  public Set<Integer> outputs() {
    Set<Integer> slots = new HashSet<>(numbers);
    slots.add(features);
    return slots;
  }

  /**
   * The rows as {@link RowPacker} packs a table's.
   *
   * @param groups from a row's fold to its group; null if the validation flag gives that
   * @param last whether the raw rows are freed as they are read
   */
  public Iterator<Object[]> blocks(
      RawRows rows,
      Fitted[] fitted,
      InputSpec input,
      @Nullable IntUnaryOperator groups,
      boolean last) {
    EncodedRows encoded = new EncodedRows(this, rows, fitted, groups, last);
    return new Iterator<>() {
      private Iterator<Object[]> packed = Collections.emptyIterator();
      private boolean reported;

      @Override
      public boolean hasNext() {
        // Stacks end with their partition, and so with a batch.
        while (!packed.hasNext() && encoded.admit(input.stack() > 1 ? 1 : rows.batches())) {
          packed = new RowPacker(0, encoded, input);
        }
        return packed.hasNext() || (!reported && encoded.problem().isPresent());
      }

      @Override
      public Object[] next() {
        if (packed.hasNext()) {
          return packed.next();
        }
        reported = true;
        return HeapBlock.toArrays(encoded.problem().orElseThrow());
      }
    };
  }
}
