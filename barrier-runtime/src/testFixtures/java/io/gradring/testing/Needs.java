package io.gradring.testing;

import static org.assertj.core.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.gradring.bridge.NativeLibrary;

/** Skips a test that needs something absent. CI installs everything, so there it fails instead. */
public final class Needs {
  private Needs() {}

  public static void that(boolean present, String what) {
    if (!present && System.getenv("GRADRING_SKIP_NOTHING") != null) {
      fail("This test needs " + what);
    }
    assumeTrue(present, "needs " + what);
  }

  public static void bridge() {
    that(NativeLibrary.isLoaded(), "the native bridge");
  }
}
