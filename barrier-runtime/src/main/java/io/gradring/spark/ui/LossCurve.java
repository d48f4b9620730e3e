package io.gradring.spark.ui;

import java.util.ArrayList;
import java.util.List;

/** A loss over the steps, in bounded memory: when it is full, every other point is dropped. */
final class LossCurve {
  record Sample(long step, double loss) {}

  private static final int MAX_POINTS = 512;

  private final List<Sample> points = new ArrayList<>();
  private long stride = 1;
  private long seen;
  private boolean lastIsExtra;

  void add(long step, double loss) {
    if (!Double.isFinite(loss)) {
      return;
    }
    if (lastIsExtra) {
      points.remove(points.size() - 1);
    }
    // A retry goes back to an earlier step.
    while (!points.isEmpty() && points.get(points.size() - 1).step() >= step) {
      points.remove(points.size() - 1);
    }
    if (points.size() == MAX_POINTS) {
      for (int i = MAX_POINTS - 1; i > 0; i -= 2) {
        points.remove(i);
      }
      stride *= 2;
    }
    points.add(new Sample(step, loss));
    lastIsExtra = seen++ % stride != 0;
  }

  List<Sample> points() {
    return List.copyOf(points);
  }
}
