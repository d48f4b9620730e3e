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
final class ThreadCollector implements GradientCollector {
  private final Block block;

  ThreadCollector(Block block) {
    this.block = block;
    JniUtils.setGradMode(true);
  }

  /** PyTorch starts every thread recording, and DJL stops only the one that loaded it. */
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
    block.getParameters().values().forEach(ThreadCollector::zeroGradient);
  }

  @Override
  public void close() {
    stopRecording();
  }
}
