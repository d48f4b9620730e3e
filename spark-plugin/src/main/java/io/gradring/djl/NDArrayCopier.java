package io.gradring.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.ndarray.types.DataType;
import ai.djl.nn.Parameter;
import io.gradring.Communicator;
import io.gradring.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * Moves values in and out of DJL's arrays. They go through the host, as DJL gives no device
 * address. Closing frees the arrays made on the way.
 */
final class NDArrayCopier implements AutoCloseable {
  private final NDManager scope;

  NDArrayCopier(NDManager parent) {
    scope = parent.newSubManager();
  }

  void broadcast(Parameter parameter, Communicator comm) {
    NDArray values = view(parameter);
    byte[] bytes = values.toByteArray();
    int[] words = new int[(bytes.length + Integer.BYTES - 1) / Integer.BYTES];
    ByteBuffer padded =
        ByteBuffer.wrap(Arrays.copyOf(bytes, words.length * Integer.BYTES))
            .order(ByteOrder.nativeOrder());
    padded.asIntBuffer().get(words);
    comm.broadcast(words, 0);
    padded.asIntBuffer().put(words);
    overwrite(
        values, scope.create(padded.limit(bytes.length), values.getShape(), values.getDataType()));
  }

  void copyGradient(Parameter from, Tensor to) {
    NDArray gradient = scoped(from.getArray().getGradient());
    if (gradient.getDataType() == DataType.FLOAT64) {
      to.copyFrom(gradient.toDoubleArray());
    } else {
      to.copyFrom(gradient.toFloatArray());
    }
  }

  NDArray arrayLike(NDArray like, Tensor values) {
    int count = Math.toIntExact(values.count());
    if (like.getDataType() == DataType.FLOAT64) {
      double[] doubles = new double[count];
      values.copyTo(doubles);
      return scope.create(doubles, like.getShape());
    }
    float[] floats = new float[count];
    values.copyTo(floats);
    return scope.create(floats, like.getShape());
  }

  double[] read(Parameter parameter) {
    return view(parameter).toType(DataType.FLOAT64, false).toDoubleArray();
  }

  void write(Parameter parameter, double[] values) {
    NDArray target = view(parameter);
    overwrite(target, scope.create(values, target.getShape()).toType(target.getDataType(), false));
  }

  /** Writes in place. {@code set(Buffer)} would point the array at the buffer instead. */
  private static void overwrite(NDArray target, NDArray values) {
    target.set(new NDIndex("..."), values);
  }

  /**
   * Shares the parameter's memory. Arrays derived from the view are freed when this copier closes.
   */
  private NDArray view(Parameter parameter) {
    return scoped(parameter.getArray().stopGradient());
  }

  private NDArray scoped(NDArray array) {
    array.attach(scope);
    return array;
  }

  @Override
  public void close() {
    scope.close();
  }
}
