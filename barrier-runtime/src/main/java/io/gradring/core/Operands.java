package io.gradring.core;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.bridge.BridgeException;
import java.util.ArrayList;
import java.util.List;

/** The tensors of one piece of arithmetic: checked, so that it stays in bounds, and then held. */
final class Operands {
  private final Object operation;
  private final Tensors tensors;
  private final List<TensorView> views = new ArrayList<>(4);

  Operands(Object operation, Tensors tensors) {
    this.operation = operation;
    this.tensors = tensors;
  }

  DataType realType(Tensor tensor) {
    if (tensor.type() != DataType.FLOAT32 && tensor.type() != DataType.FLOAT64) {
      throw new IllegalArgumentException(
          "Cannot " + operation + " " + tensor + ": it needs FLOAT32 or FLOAT64");
    }
    return tensor.type();
  }

  /** Returns the tensor's address. */
  long add(Tensor tensor, DataType type, long count) {
    TensorView view = tensors.own(tensor);
    if (view.type() != type || view.count() != count) {
      throw new IllegalArgumentException(
          "Cannot " + operation + " with " + view + " where it needs " + count + " x " + type);
    }
    views.add(view);
    return view.start();
  }

  void during(Runnable work) {
    int held = 0;
    try {
      for (; held < views.size(); held++) {
        views.get(held).retain();
      }
      tensors.health().check();
      work.run();
    } catch (BridgeException | RankFailure e) {
      throw tensors.health().fail(operation, e);
    } finally {
      views.subList(0, held).forEach(TensorView::release);
    }
  }
}
