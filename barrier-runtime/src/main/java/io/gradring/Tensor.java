package io.gradring;

/**
 * A flat run of elements in the backend's memory: on the GPU under NCCL, else outside the Java
 * heap.
 *
 * <p>It lives until it is closed or its worker returns; use after that is an {@link
 * IllegalStateException}. Any thread may use it. The array of a copy must have exactly {@link
 * #count()} elements, and the copy has finished when it returns. A conversion to a float type
 * rounds to nearest; one to an integer type rounds toward zero and stops at the type's limits.
 */
public interface Tensor extends AutoCloseable {
  DataType type();

  long count();

  /** The address of the first element, which under NCCL only the GPU can read. */
  long address();

  /** A view of {@code count} elements from {@code offset}. It ends when this tensor does. */
  Tensor slice(long offset, long count);

  void copyFrom(float[] values);

  void copyFrom(double[] values);

  void copyFrom(int[] values);

  void copyFrom(long[] values);

  void copyTo(float[] values);

  void copyTo(double[] values);

  void copyTo(int[] values);

  void copyTo(long[] values);

  /**
   * Frees the memory, once the calls that are using it have ended. Under NCCL up to 1 GiB stays in
   * a pool for the rank's later tensors. Closing a slice or wrapped memory frees nothing. A second
   * close does nothing.
   */
  @Override
  void close();
}
