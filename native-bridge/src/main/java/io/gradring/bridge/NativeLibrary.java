package io.gradring.bridge;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Loads the C library from the jar, once for each class loader. */
public final class NativeLibrary {
  private static final @Nullable String PROBLEM = load();

  private NativeLibrary() {}

  public static boolean isLoaded() {
    return PROBLEM == null;
  }

  /** Why the library is not loaded, if it is not. */
  public static Optional<String> problem() {
    return Optional.ofNullable(PROBLEM);
  }

  static void require() {
    if (PROBLEM != null) {
      throw new BridgeException("the native bridge is not loaded: " + PROBLEM);
    }
  }

  private static @Nullable String load() {
    String platform =
        System.getProperty("os.name").toLowerCase(Locale.ROOT)
            + "-"
            + System.getProperty("os.arch").replace("amd64", "x86_64");
    try (InputStream library =
        NativeLibrary.class.getResourceAsStream(platform + "/libgradring.so")) {
      if (library == null) {
        return "this jar has none for " + platform + "; build it on Linux, with a C compiler";
      }
      // A private copy: a JVM binds a file to one class loader, and executors share the folder.
      Path folder = Files.createTempDirectory("gradring");
      Path copy = folder.resolve("libgradring.so");
      try {
        Files.copy(library, copy);
        System.load(copy.toString());
        return null;
      } finally {
        Files.deleteIfExists(copy);
        Files.delete(folder);
      }
    } catch (IOException | UnsatisfiedLinkError e) {
      return e + "; point java.io.tmpdir at a writable folder that is not mounted noexec";
    }
  }
}
