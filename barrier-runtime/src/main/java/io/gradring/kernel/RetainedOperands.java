package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.bridge.BridgeException;
import io.gradring.failure.RankFailure;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.TensorAllocator;
import java.util.ArrayList;
import java.util.List;

/** The tensors of one launch: checked, so that it stays in bounds, and retained while it runs. */
final class RetainedOperands {
  private final Object operation;
  private final TensorAllocator tensors;
  private final List<DeviceTensor> views = new ArrayList<>(4);

  RetainedOperands(Object operation, TensorAllocator tensors) {
    this.operation = operation;
    this.tensors = tensors;
  }

  /** Returns the tensor's address. */
  long add(String name, Tensor tensor, DataType type, long count) {
    DeviceTensor view = tensors.own(tensor);
    if (view.type() != type || view.count() != count) {
      throw new IllegalArgumentException(
          "Cannot run "
              + operation
              + ": "
              + name
              + " is "
              + view
              + ", and must be "
              + count
              + " x "
              + type);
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
      views.subList(0, held).forEach(DeviceTensor::release);
    }
  }
}
