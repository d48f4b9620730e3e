package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Kernels;
import io.gradring.core.Spare;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the parts of one synchroniser share. It owns all of their memory. */
final class Workspace {
  final Communicator communicator;
  final Kernels kernels;
  final Plan plan;
  final Layout layout;
  final Tensor gradients;
  final StepState state;

  private final List<Runnable> releases = new ArrayList<>();
  private final Tensor total;
  private @Nullable Tensor weights;

  Workspace(Communicator communicator, Plan plan) {
    this.communicator = communicator;
    this.kernels = Kernels.of(communicator);
    this.plan = plan;
    this.layout = new Layout(plan.parameters(), plan.bucketBytes() / plan.type().bytes());
    this.gradients = perParameter();
    this.total = tensor(DataType.FLOAT64, 1);
    this.state = new StepState(this);
  }

  /** Made on first use, since a framework keeps weights of its own. */
  Tensor weights() {
    if (weights == null) {
      weights = perParameter();
    }
    return weights;
  }

  boolean hasWeights() {
    return weights != null;
  }

  /** A zeroed element for each of the parameters'. */
  Tensor perParameter() {
    return tensor(plan.type(), layout.count());
  }

  Tensor tensor(DataType type, long count) {
    Tensor tensor = communicator.tensor(type, count);
    releases.add(tensor::close);
    return tensor;
  }

  Spare spare() {
    Spare spare = new Spare(communicator);
    releases.add(spare::close);
    return spare;
  }

  double squaredNorm(Tensor values) {
    kernels.fill(total, 0);
    kernels.addDot(values, values, total);
    return read(total);
  }

  double squaredNormTogether(Tensor values) {
    kernels.fill(total, 0);
    sumSquaresTogether(values, total);
    return read(total);
  }

  /**
   * Turns a {@code zero} into the squared norm of values that all ranks hold alike, with the same
   * bits on all. A GPU is quicker by itself. CPUs each sum a share, as they may sum in different
   * orders.
   */
  void sumSquaresTogether(Tensor values, Tensor zero) {
    if (kernels.sumsAlikeOnAllRanks()) {
      kernels.addDot(values, values, zero);
    } else {
      Tensor share = part(values, communicator.rank(), communicator.size());
      kernels.addDot(share, share, zero);
      communicator.allReduce(zero, Op.SUM);
    }
  }

  static Tensor part(Tensor values, long index, long parts) {
    long each = (values.count() + parts - 1) / parts;
    long start = Math.min(each * index, values.count());
    return values.slice(start, Math.min(each, values.count() - start));
  }

  void close() {
    releases.forEach(Runnable::run);
  }

  static double read(Tensor scalar) {
    double[] value = new double[1];
    scalar.copyTo(value);
    return value[0];
  }
}
