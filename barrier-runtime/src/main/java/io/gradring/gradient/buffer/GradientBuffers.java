package io.gradring.gradient.buffer;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.ScratchTensor;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The tensors of one {@code GradientSync}, and the norms over them. It owns all of their memory.
 */
public final class GradientBuffers {
  public final InternalCommunicator communicator;
  public final Kernels kernels;
  public final ParameterLayout layout;
  public final Tensor gradients;

  private final List<Runnable> releases = new ArrayList<>();
  private final DataType type;
  private final Tensor total;
  private @Nullable Tensor weights;

  public GradientBuffers(InternalCommunicator communicator, ParameterLayout layout, DataType type) {
    this.communicator = communicator;
    this.kernels = communicator.kernels();
    this.layout = layout;
    this.type = type;
    this.gradients = perParameter();
    this.total = tensor(DataType.FLOAT64, 1);
  }

  /** Made on first use, since a framework keeps weights of its own. */
  public Tensor weights() {
    if (weights == null) {
      weights = perParameter();
    }
    return weights;
  }

  public boolean hasWeights() {
    return weights != null;
  }

  /** A zeroed element for each of the parameters'. */
  public Tensor perParameter() {
    return tensor(type, layout.count());
  }

  public DeviceTensor tensor(DataType elements, long count) {
    DeviceTensor tensor = communicator.tensor(elements, count);
    releases.add(tensor::close);
    return tensor;
  }

  public ScratchTensor newScratch() {
    ScratchTensor scratch = communicator.newScratch();
    releases.add(scratch::close);
    return scratch;
  }

  public double squaredNorm(Tensor values) {
    kernels.fill(total, 0);
    kernels.addDot(values, values, total);
    return read(total);
  }

  public double squaredNormTogether(Tensor values) {
    kernels.fill(total, 0);
    sumSquaresTogether(values, total);
    return read(total);
  }

  /**
   * Turns a {@code zero} into the squared norm of values that all ranks hold alike, with the same
   * bits on all. A GPU is quicker by itself. CPUs each sum a share, as they may sum in different
   * orders.
   */
  public void sumSquaresTogether(Tensor values, Tensor zero) {
    if (kernels.sumsAlikeOnAllRanks()) {
      kernels.addDot(values, values, zero);
    } else {
      Tensor share = part(values, communicator.rank(), communicator.size());
      kernels.addDot(share, share, zero);
      communicator.allReduce(zero, Op.SUM);
    }
  }

  public static Tensor part(Tensor values, long index, long parts) {
    long each = (values.count() + parts - 1) / parts;
    long start = Math.min(each * index, values.count());
    return values.slice(start, Math.min(each, values.count() - start));
  }

  public void close() {
    releases.forEach(Runnable::run);
  }

  public static double read(Tensor scalar) {
    double[] value = new double[1];
    scalar.copyTo(value);
    return value[0];
  }
}
