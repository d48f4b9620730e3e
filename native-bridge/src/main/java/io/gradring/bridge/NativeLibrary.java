package io.gradring.bridge;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Loads the C library from the jar, once for each class loader. */
public final class NativeLibrary {
  /** Hardened hosts mount the first noexec. An executor's working folder is then the next best. */
  private static final List<String> FOLDER_PROPERTIES =
      List.of("java.io.tmpdir", "user.dir", "user.home");

  /** The folder that the library ran from, or else why it is not loaded. */
  private record LoadResult(@Nullable Path folder, @Nullable String problem) {}

  private static final LoadResult OUTCOME = load();

  private NativeLibrary() {}

  public static boolean isLoaded() {
    return OUTCOME.problem == null;
  }

  /** Why the library is not loaded, if it is not. */
  public static Optional<String> problem() {
    return Optional.ofNullable(OUTCOME.problem);
  }

  /** Returns a folder that libraries can be unpacked to and run from. */
  public static Path require() {
    if (OUTCOME.folder == null) {
      throw new BridgeException("the native bridge is not loaded: " + OUTCOME.problem);
    }
    return OUTCOME.folder;
  }

  private static LoadResult load() {
    String platform =
        System.getProperty("os.name").toLowerCase(Locale.ROOT)
            + "-"
            + System.getProperty("os.arch").replace("amd64", "x86_64");
    URL library = NativeLibrary.class.getResource(platform + "/libgradring.so");
    if (library == null) {
      return new LoadResult(
          null, "this jar has none for " + platform + "; build it on Linux, with a C compiler");
    }
    List<String> reasons = new ArrayList<>();
    for (String property : FOLDER_PROPERTIES) {
      Path folder = Path.of(System.getProperty(property)).toAbsolutePath();
      try {
        loadCopy(library, folder);
        return new LoadResult(folder, null);
      } catch (IOException | UnsatisfiedLinkError e) {
        reasons.add(e.toString());
      }
    }
    return new LoadResult(
        null,
        String.join("; ", reasons)
            + "; point java.io.tmpdir at a writable folder that is not mounted noexec");
  }

  /** A private copy: a JVM binds a file to one class loader, and executors share the folder. */
  private static void loadCopy(URL library, Path parent) throws IOException {
    Path folder = Files.createTempDirectory(parent, "gradring");
    Path copy = folder.resolve("libgradring.so");
    URLConnection jar = library.openConnection();
    // A cached jar would be closed under us with any other class loader that has read it.
    jar.setUseCaches(false);
    try (InputStream bytes = jar.getInputStream()) {
      Files.copy(bytes, copy);
      System.load(copy.toString());
    } finally {
      Files.deleteIfExists(copy);
      Files.delete(folder);
    }
  }
}
