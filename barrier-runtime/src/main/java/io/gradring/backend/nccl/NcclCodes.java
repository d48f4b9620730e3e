package io.gradring.backend.nccl;

import io.gradring.DataType;
import io.gradring.Op;

/** NCCL's numbers for types and operations. A test holds them against the real header. */
public final class NcclCodes {
  private NcclCodes() {}

  public static int of(DataType type) {
    return switch (type) {
      case INT8 -> 0;
      case UINT8 -> 1;
      case INT32 -> 2;
      case INT64 -> 4;
      case FLOAT16 -> 6;
      case FLOAT32 -> 7;
      case FLOAT64 -> 8;
      case BFLOAT16 -> 9;
    };
  }

  public static int of(Op op) {
    return switch (op) {
      case SUM -> 0;
      case PRODUCT -> 1;
      case MAX -> 2;
      case MIN -> 3;
      case AVERAGE -> 4;
      case ADASUM -> throw new IllegalArgumentException("NCCL has no ADASUM");
    };
  }
}
