package io.gradring.testing;

import java.nio.file.Path;

/** What .ci/install has put in the folder that GRADRING_TOOLS names. */
public final class Tools {
  private Tools() {}

  public static void need() {
    Needs.that(System.getenv("GRADRING_TOOLS") != null, "GRADRING_TOOLS, from .ci/install");
  }

  public static Path path(String relative) {
    need();
    return Path.of(System.getenv("GRADRING_TOOLS"), relative);
  }

  public static String python() {
    return path("python/bin/python").toString();
  }
}
