package io.gradring.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.nn.Block;
import ai.djl.nn.Parameter;
import ai.djl.pytorch.engine.PtNDArray;
import ai.djl.pytorch.jni.JniUtils;
import ai.djl.training.GradientCollector;

/**
 * Records gradients on the calling thread. DJL allows one open collector in a JVM, which ranks that
 * share an executor would exceed; PyTorch itself keeps that state for each thread.
 */
final class PerThreadGradientCollector implements GradientCollector {
  private final Block block;

  PerThreadGradientCollector(Block block) {
    this.block = block;
    JniUtils.setGradMode(true);
  }

  /**
   * PyTorch's grad mode is on in every new thread, and DJL turns it off only in the thread that
   * loaded the engine.
   */
  static void stopRecording() {
    JniUtils.setGradMode(false);
  }

  static void zeroGradient(Parameter parameter) {
    JniUtils.zeroGrad((PtNDArray) parameter.getArray());
  }

  @Override
  public void backward(NDArray target) {
    try (NDArray seed = target.onesLike()) {
      JniUtils.backward((PtNDArray) target, (PtNDArray) seed, false, false);
    }
  }

  @Override
  public void zeroGradients() {
    block.getParameters().values().forEach(PerThreadGradientCollector::zeroGradient);
  }

  @Override
  public void close() {
    stopRecording();
  }
}
