package io.gradring.gradient;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Routines;
import io.gradring.core.Spare;
import io.gradring.core.WireKernels;

/** How a bucket crosses the wire. */
interface Exchange {
  /** Replaces each rank's values with the sum, or the Adasum, of all ranks' scaled ones. */
  void reduce(Bucket bucket, double scale, Tensor values);

  /** Forgets a step in which every bucket was reduced, if the {@link StepState} has skipped it. */
  default void rollBackIfSkipped() {}

  default boolean neverWaits() {
    return true;
  }

  default void declare(SavedState state) {}

  static Exchange of(Workspace space) {
    return switch (space.plan.compression().kind) {
      case NONE, PARTIAL -> whole(space);
      case FLOAT16 -> halved(space, DataType.FLOAT16);
      case BFLOAT16 -> halved(space, DataType.BFLOAT16);
      case TOPK, THRESHOLD -> new SparseExchange(space);
    };
  }

  private static Exchange whole(Workspace space) {
    return (bucket, scale, values) -> {
      space.kernels.scale(scale, values);
      allReduce(space, bucket, values);
    };
  }

  /** The scale comes before the rounding, so that a sum overflows only if the mean does. */
  private static Exchange halved(Workspace space, DataType format) {
    WireKernels kernels = WireKernels.of(space.communicator);
    Spare wire = space.spare();
    return (bucket, scale, values) -> {
      Tensor halves = wire.of(format, values.count());
      kernels.narrow(scale, values, halves);
      allReduce(space, bucket, halves);
      kernels.widen(halves, values);
    };
  }

  private static void allReduce(Workspace space, Bucket bucket, Tensor values) {
    if (space.plan.op() == Op.ADASUM) {
      Routines.of(space.communicator).adasum(values, bucket.ends());
    } else {
      space.communicator.allReduce(values, Op.SUM);
    }
  }
}
