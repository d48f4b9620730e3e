package io.gradring.core;

import io.gradring.Backend;
import io.gradring.DataType;

/**
 * A backend's memory and arithmetic on one rank. Work takes effect in the order it was asked for,
 * and may still be queued when a method other than {@link #read} and {@link #write} returns.
 */
public interface Device {
  /** Gives bytes in order, a piece at a time. */
  interface Source {
    void fill(long hostAddress, long bytes);
  }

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

  /** How large a run of rows may grow where it stays in this memory. */
  default long residentBatchBytes() {
    return batchBytes();
  }

  /** How many of the run's ranks take their heap from this JVM, as far as that limits batches. */
  default int ranksInProcess() {
    return 1;
  }

  /**
   * Whether this is a GPU: work is queued on streams, sparse rows need tiles, and a kernel's sum
   * has the same bits on every rank, which CPUs of different vector widths do not give.
   */
  default boolean isGpu() {
    return false;
  }

  /** Whether memory that the caller allocated is of this device's kind, as far as can be told. */
  boolean accepts(long address, long bytes);

  void write(Object array, DataType arrayType, long to, DataType type, long count);

  /** As {@link #write} with no conversion, but the copy may still be queued. The array is free. */
  default void queueWrite(Object array, long to, DataType type, long count) {
    write(array, type, to, type, count);
  }

  /**
   * Copies from the source beside the work queued since the last such copy, which must not touch
   * the target. So callers use two targets in turn. Later work sees the bytes.
   */
  default void streamIn(Source source, long to, long bytes) {
    source.fill(to, bytes);
  }

  /**
   * Returns only once every queued collective that the bytes may come from is known to be sound.
   */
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

  /** Like {@link #aside}, but queues the work from this thread. {@link #join} must follow. */
  default void fork(Runnable work) {
    work.run();
  }

  /** Makes later work follow what was forked. */
  default void join() {}

  /** Runs a kernel over {@code type} on the words that its source declares. */
  void launch(Kernel kernel, DataType type, long[] arguments);

  void multiply(Product product, DataType type, long a, long b, double beta, long c);
}
