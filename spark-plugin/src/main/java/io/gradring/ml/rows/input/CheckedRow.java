package io.gradring.ml.rows.input;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntSupplier;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;

/** Reads and checks one row at a time. It is valid until the iterator moves on. */
final class CheckedRow {
  private static final int FEATURES = 0;
  private static final int LABEL = 1;
  private static final int WEIGHT = 2;
  private static final int OFFSET = 3;
  private static final int SCORE_WEIGHT = 4;
  private static final int GROUP = 5;

  double label;
  double weight = 1;
  double offset;
  double scoreWeight;
  int group;
  int size;

  private final InputSpec input;
  private final @Nullable IntSupplier draws;
  private ArrayData values = new UnsafeArrayData();
  private @Nullable ArrayData indices;

  CheckedRow(InputSpec input, int partition) {
    this.input = input;
    this.draws = input.groups().areDrawn() ? input.groups().draws(partition) : null;
  }

  /** The columns that {@link #read} expects. */
  static Column[] columns(InputSpec input) {
    List<Column> columns = new ArrayList<>(List.of(functions.col(input.features())));
    RowGroups groups = input.groups();
    for (String name :
        Arrays.asList(input.label(), input.weight(), input.offset(), groups.scoreWeight())) {
      columns.add(name == null ? functions.lit(0.0) : functions.col(name).cast("double"));
    }
    return groups.selection(columns);
  }

  void read(InternalRow row) throws BadInputException {
    if (row.isNullAt(FEATURES)) {
      throw bad(input.features(), null, "Drop such rows, or fill them in");
    }
    InternalRow vector = row.getStruct(FEATURES, VectorStruct.FIELDS);
    values = VectorStruct.values(vector);
    indices = VectorStruct.indices(vector);
    size = indices == null ? values.numElements() : VectorStruct.size(vector);
    if (input.label() != null) {
      label = label(row, input.label());
    }
    if (input.weight() != null) {
      weight = weight(row, WEIGHT, input.weight());
    }
    if (input.offset() != null) {
      offset = rounded(finite(row, OFFSET, input.offset(), "Drop such rows"), input.offset());
    }
    RowGroups groups = input.groups();
    if (groups.scoreWeight() != null) {
      scoreWeight = weight(row, SCORE_WEIGHT, groups.scoreWeight());
    }
    if (groups.column() != null) {
      group = group(row, groups.column());
    } else if (draws != null) {
      group = draws.getAsInt();
    }
  }

  boolean isSparse() {
    return indices != null;
  }

  int entries() {
    return values.numElements();
  }

  /** Copies and checks the entries. A dense row leaves {@code columns} as it is. */
  void copyEntries(double[] into, int[] columns, int at) throws BadInputException {
    int count = entries();
    VectorStruct.copy(values, into, at);
    for (int i = 0; i < count; i++) {
      if (!Double.isFinite(into[at + i])) {
        throw bad(
            input.features(),
            into[at + i] + " at index " + (indices == null ? i : indices.getInt(i)),
            "Drop such rows, or fill them in with an Imputer");
      }
    }
    if (indices != null) {
      copyIndices(indices, columns, at);
    }
    for (int i = 0; input.float32() && i < count; i++) {
      into[at + i] = rounded(into[at + i], input.features());
    }
  }

  /** Kernels trust these. */
  private void copyIndices(ArrayData own, int[] columns, int at) throws BadInputException {
    if (own.numElements() != entries()) {
      throw bad(
          input.features(),
          own.numElements() + " indices for " + entries() + " values",
          "A sparse vector needs as many of each");
    }
    int previous = -1;
    for (int i = 0; i < own.numElements(); i++) {
      int index = own.getInt(i);
      if (index <= previous || index >= size) {
        throw bad(
            input.features(),
            "the index " + index,
            "A sparse vector's indices must rise, and be below its size of " + size);
      }
      columns[at + i] = index;
      previous = index;
    }
  }

  /** Rounds as the rows are read, so that the statistics are those of what is trained on. */
  private double rounded(double value, String column) throws BadInputException {
    if (input.float32() && Float.isInfinite((float) value)) {
      throw bad(column, value, "That is too large for float32: set precision to float64");
    }
    return input.float32() ? (double) (float) value : value;
  }

  private double label(InternalRow row, String column) throws BadInputException {
    double value = finite(row, LABEL, column, "Drop such rows");
    if (input.classes() > 0 && (value < 0 || value != Math.rint(value))) {
      throw bad(column, value, "Labels must be whole numbers from 0; a StringIndexer makes them");
    }
    if (input.classes() > 0 && value >= input.classes()) {
      throw bad(
          column,
          value,
          "Labels must be from 0 to " + (input.classes() - 1) + ", as " + input.labels().limit());
    }
    return rounded(value, column);
  }

  private double weight(InternalRow row, int field, String column) throws BadInputException {
    String rule = "Weights must be finite and at least 0";
    double value = finite(row, field, column, rule);
    if (value < 0) {
      throw bad(column, value, rule);
    }
    return rounded(value, column);
  }

  private int group(InternalRow row, String column) throws BadInputException {
    double value = finite(row, GROUP, column, "Drop such rows, or fill them in");
    int count = input.groups().count();
    if (value < 0 || value >= count) {
      throw bad(column, (long) value, "A fold's number must be from 0 to " + (count - 1));
    }
    return (int) value;
  }

  private static double finite(InternalRow row, int field, String column, String remedy)
      throws BadInputException {
    if (row.isNullAt(field)) {
      throw bad(column, null, remedy);
    }
    double value = row.getDouble(field);
    if (!Double.isFinite(value)) {
      throw bad(column, value, remedy);
    }
    return value;
  }

  private static BadInputException bad(String column, @Nullable Object value, String remedy) {
    return new BadInputException("the column '" + column + "' holds " + value + ". " + remedy);
  }
}
