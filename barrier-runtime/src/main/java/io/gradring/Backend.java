package io.gradring;

/** Where a run's tensors live, and what carries its collectives. */
public enum Backend {
  /** GPU memory, and NCCL. */
  NCCL,
  /** Host memory, and shared memory or TCP. */
  HOST
}
