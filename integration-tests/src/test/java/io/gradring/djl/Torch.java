package io.gradring.djl;

import io.gradring.testing.Needs;

/** What a test does before it touches DJL. */
final class Torch {
  private Torch() {}

  static void prepare() {
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    System.setProperty("ai.djl.pytorch.num_threads", "1");
    Needs.that(
        System.getProperty("os.name").equals("Linux")
            && System.getProperty("os.arch").equals("amd64"),
        "Linux on x86-64, for PyTorch");
  }
}
