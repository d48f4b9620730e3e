package io.gradring.kernel;

import io.gradring.DataType;

/** A backend's arithmetic on one rank. Work takes effect in the order it was asked for. */
public interface KernelRunner {
  /**
   * Whether this is a GPU: work is queued on streams, sparse rows need tiles, and a kernel's sum
   * has the same bits on every rank, which CPUs of different vector widths do not give.
   */
  default boolean isGpu() {
    return false;
  }

  /**
   * Names what computes. Ranks that give the same name get the same bits from the same operands.
   */
  String arithmetic();

  void launch(KernelLaunch launch);

  void multiply(GemmShape shape, DataType type, long a, long b, double beta, long c);
}
