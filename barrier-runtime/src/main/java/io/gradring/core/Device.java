package io.gradring.core;

import io.gradring.Backend;
import io.gradring.DataType;

/**
 * A backend's memory and arithmetic on one rank. Work takes effect in the order it was asked for,
 * and may still be queued when a method other than {@link #read} returns.
 */
public interface Device {
  Backend backend();

  long stream();

  /** Returns zeroed memory, or throws with the cure. */
  long allocate(long bytes);

  /** As {@link #allocate}, for memory that no collective will touch. */
  default long allocatePrivate(long bytes) {
    return allocate(bytes);
  }

  void free(long address);

  /** About how many more bytes there is room for, if this rank is one of so many on its host. */
  long room(int localRanks);

  /** How many bytes of rows are best worked on at once. */
  long batchBytes();

  /** Whether memory that the caller allocated is of this device's kind, as far as can be told. */
  boolean accepts(long address, long bytes);

  void write(Object array, DataType arrayType, long to, DataType type, long count);

  void read(long from, DataType type, Object array, DataType arrayType, long count);

  void copy(long from, long to, long bytes);

  /** Returns once the work asked for so far has finished. */
  void drain();

  /**
   * Wraps work for the communication thread. It follows what has been queued so far, runs beside
   * what is queued later, and has finished when the wrapper returns.
   */
  default Runnable aside(Runnable work) {
    return work;
  }

  /** Runs a kernel over {@code type} on the words that its source declares. */
  void launch(Kernel kernel, DataType type, long[] arguments);

  void multiply(Product product, DataType type, long a, long b, double beta, long c);
}
