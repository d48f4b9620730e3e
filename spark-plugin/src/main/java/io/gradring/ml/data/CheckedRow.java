package io.gradring.ml.data;

import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** One checked row. A dense vector has no indices. */
@SuppressWarnings("ArrayRecordComponent") // Examples are never compared.
record CheckedRow(
    double label, double weight, int size, double[] values, int @Nullable [] indices) {
  /** The fields of MLlib's vector type. */
  private static final int KIND = 0;

  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  private static final int FIELDS = 4;

  /**
   * Reads the features, the label and perhaps the weight, from Spark's own row format: making
   * vector objects would take longer than most fits.
   */
  static CheckedRow read(InternalRow row, InputSpec input) throws BadInputException {
    if (row.isNullAt(0)) {
      throw bad(input.features(), null, "Drop such rows, or fill them in");
    }
    InternalRow vector = row.getStruct(0, FIELDS);
    double[] values = vector.getArray(VALUES).toDoubleArray();
    boolean sparse = vector.getByte(KIND) == 0;
    int[] indices = sparse ? vector.getArray(INDICES).toIntArray() : null;
    int size = sparse ? vector.getInt(SIZE) : values.length;
    for (int i = 0; i < values.length; i++) {
      if (!Double.isFinite(values[i])) {
        throw bad(
            input.features(),
            values[i] + " at index " + (indices == null ? i : indices[i]),
            "Drop such rows, or fill them in with an Imputer");
      }
    }
    if (indices != null) {
      checkIndices(indices, values.length, size, input);
    }
    CheckedRow example =
        new CheckedRow(label(row, input), weight(row, input), size, values, indices);
    return input.float32() ? example.roundedToFloat32(input) : example;
  }

  /** So that the statistics are those of the rows that are trained on. */
  private CheckedRow roundedToFloat32(InputSpec input) throws BadInputException {
    for (int i = 0; i < values.length; i++) {
      values[i] = rounded(values[i], input.features());
    }
    String weights = input.weight();
    return new CheckedRow(
        rounded(label, input.label()),
        weights == null ? weight : rounded(weight, weights),
        size,
        values,
        indices);
  }

  private static double rounded(double value, String column) throws BadInputException {
    float rounded = (float) value;
    if (Float.isInfinite(rounded)) {
      throw bad(column, value, "That is too large for float32: set precision to float64");
    }
    return rounded;
  }

  /** Kernels trust these. */
  private static void checkIndices(int[] indices, int values, int size, InputSpec input)
      throws BadInputException {
    int previous = -1;
    for (int index : indices) {
      if (index <= previous || index >= size || indices.length != values) {
        throw bad(
            input.features(),
            "the index " + index,
            "A sparse vector's indices must rise, and be below its size of " + size);
      }
      previous = index;
    }
  }

  private static double label(InternalRow row, InputSpec input) throws BadInputException {
    Double label = row.isNullAt(1) ? null : row.getDouble(1);
    if (label == null || !Double.isFinite(label)) {
      throw bad(input.label(), label, "Drop such rows");
    }
    if (input.classes() > 0 && (label < 0 || label != Math.rint(label))) {
      throw bad(
          input.label(), label, "Labels must be whole numbers from 0; a StringIndexer makes them");
    }
    if (input.classes() > 0 && label >= input.classes()) {
      throw bad(
          input.label(),
          label,
          "Labels must be from 0 to " + (input.classes() - 1) + ", as " + input.labels().limit());
    }
    return label;
  }

  private static double weight(InternalRow row, InputSpec input) throws BadInputException {
    if (input.weight() == null) {
      return 1;
    }
    Double weight = row.isNullAt(2) ? null : row.getDouble(2);
    if (weight == null || !Double.isFinite(weight) || weight < 0) {
      throw bad(input.weight(), weight, "Weights must be finite and at least 0");
    }
    return weight;
  }

  private static BadInputException bad(String column, @Nullable Object value, String remedy) {
    return new BadInputException("the column '" + column + "' holds " + value + ". " + remedy);
  }
}
