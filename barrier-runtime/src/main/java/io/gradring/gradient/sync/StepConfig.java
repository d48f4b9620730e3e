package io.gradring.gradient.sync;

import io.gradring.Op;

/** How gradients are accumulated, scaled and clipped. An infinite {@code clipNorm} means never. */
public record StepConfig(
    Op op, int passesPerStep, double preScale, double postScale, double clipNorm) {
  /** What a gradient of this norm is multiplied by. */
  double clipFactor(double norm) {
    return norm > clipNorm ? clipNorm / norm : 1;
  }
}
