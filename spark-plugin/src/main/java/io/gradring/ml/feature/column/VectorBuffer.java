package io.gradring.ml.feature.column;

import io.gradring.ml.rows.input.VectorStruct;
import java.util.Arrays;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** One row's vector, refilled for each row. It is dense or sparse where MLlib's would be. */
public final class VectorBuffer {
  public boolean isNull;
  public boolean isDense;
  public int size;

  /** How many of {@link #values} are in use, and of {@link #indices} unless it is dense. */
  public int count;

  public int[] indices = new int[16];
  public double[] values = new double[16];

  private final UnsafeRow struct = new UnsafeRow(VectorStruct.FIELDS);

  /** Makes it a sparse vector with no elements. */
  public void clear() {
    shape(0, 0, false);
  }

  /** Sets its form, and leaves the entries to the caller. */
  public void shape(int length, int entries, boolean dense) {
    reserve(entries);
    isNull = false;
    isDense = dense;
    size = length;
    count = entries;
  }

  /** Lengthens a sparse vector by one element. */
  public void append(double value) {
    if (value != 0) {
      reserve(count + 1);
      indices[count] = size;
      values[count++] = value;
    }
    size++;
  }

  /** Lengthens a sparse vector by some slots' numbers. Returns whether any is NaN or null. */
  public boolean append(double[] numbers, int[] slots, int from, int to) {
    reserve(count + to - from);
    int entry = count;
    int index = size;
    boolean anyNaN = false;
    for (int i = from; i < to; i++) {
      double value = numbers[slots[i]];
      if (Double.isNaN(value)) {
        anyNaN = true;
        value = Double.NaN;
      }
      indices[entry] = index++;
      values[entry] = value;
      entry += value != 0 ? 1 : 0;
    }
    count = entry;
    size = index;
    return anyNaN;
  }

  /** Lengthens a sparse vector by the elements of another. */
  public void append(VectorBuffer part) {
    reserve(count + part.count);
    for (int entry = 0; entry < part.count; entry++) {
      if (part.values[entry] != 0) {
        indices[count] = size + part.index(entry);
        values[count++] = part.values[entry];
      }
    }
    size += part.size;
  }

  public int index(int entry) {
    return isDense ? entry : indices[entry];
  }

  public void copyOf(VectorBuffer other) {
    shape(other.size, other.count, other.isDense);
    System.arraycopy(other.values, 0, values, 0, count);
    System.arraycopy(other.indices, 0, indices, 0, isDense ? 0 : count);
  }

  public void copyOf(Vector other) {
    double[] stored = other instanceof SparseVector sparse ? sparse.values() : other.toArray();
    shape(other.size(), stored.length, other instanceof DenseVector);
    System.arraycopy(stored, 0, values, 0, count);
    if (other instanceof SparseVector sparse) {
      System.arraycopy(sparse.indices(), 0, indices, 0, count);
    }
  }

  public void makeDense() {
    if (!isDense && count < size) {
      reserve(size);
      for (int index = size - 1, entry = count - 1; index >= 0; index--) {
        values[index] = entry >= 0 && indices[entry] == index ? values[entry--] : 0;
      }
    }
    isDense = true;
    count = size;
  }

  /** Takes the smaller form, by MLlib's rule. A sparse vector must hold no zeros. */
  public void compress() {
    int nonzeros = isDense ? 0 : count;
    for (int index = 0; isDense && index < size; index++) {
      nonzeros += values[index] != 0 ? 1 : 0;
    }
    if (1.5 * (nonzeros + 1.0) >= size) {
      makeDense();
    } else if (isDense) {
      int length = size;
      clear();
      for (int index = 0; index < length; index++) {
        append(values[index]);
      }
    }
  }

  /** Reads a vector as Spark's rows hold it. */
  public void read(InternalRow struct) {
    ArrayData stored = VectorStruct.values(struct);
    ArrayData columns = VectorStruct.indices(struct);
    shape(VectorStruct.size(struct), stored.numElements(), columns == null);
    VectorStruct.copy(stored, values, 0);
    for (int entry = 0; columns != null && entry < count; entry++) {
      indices[entry] = columns.getInt(entry);
    }
  }

  /** A copy, as Spark's rows hold a vector. */
  public InternalRow toStruct() {
    return VectorStruct.of(size, isDense ? null : indices, values, count);
  }

  /** As {@link #toStruct}, but valid only until the next call. */
  public InternalRow asStruct() {
    return VectorStruct.fill(struct, size, isDense ? null : indices, values, count);
  }

  public Vector toVector() {
    double[] own = Arrays.copyOf(values, count);
    return isDense
        ? new DenseVector(own)
        : new SparseVector(size, Arrays.copyOf(indices, count), own);
  }

  private void reserve(int entries) {
    if (entries > values.length) {
      values = Arrays.copyOf(values, Math.max(entries, 2 * values.length));
      indices = Arrays.copyOf(indices, values.length);
    }
  }
}
