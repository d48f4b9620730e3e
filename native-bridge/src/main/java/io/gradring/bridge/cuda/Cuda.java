package io.gradring.bridge.cuda;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.NativeFunction;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.SharedLibrary;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntSupplier;
import java.util.stream.Stream;
import jcuda.CudaException;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/** Starts the CUDA driver, and turns its statuses into exceptions. */
public final class Cuda {
  private static final String TEMPORARY_FOLDER = "java.io.tmpdir";

  /**
   * The calls that bypass JCuda. It has a process-wide switch, which users' code often sets, that
   * makes every "not ready" throw. It lacks the call for a slice's UUID. And it releases a context
   * by its newer name, and so would kill the process on a driver that lacks that.
   */
  private record Functions(
      NativeFunction streamQuery,
      NativeFunction eventQuery,
      Optional<NativeFunction> sliceUuid,
      NativeFunction releaseContext) {}

  private static volatile @Nullable Functions functions;
  private static @Nullable Path ownFolder;

  private Cuda() {}

  /** Starts the driver if need be, and counts the GPUs that this process sees. */
  public static synchronized int deviceCount() {
    if (functions == null) {
      SharedLibrary driver =
          SharedLibrary.open(
              "NVIDIA driver",
              List.of("libcuda.so.1"),
              "Install the driver, and give a container its GPUs");
      loadJCuda();
      check("cuInit", () -> JCudaDriver.cuInit(0));
      functions =
          new Functions(
              driver.function("cuStreamQuery"),
              driver.function("cuEventQuery"),
              driver.optionalFunction("cuDeviceGetUuid_v2"),
              driver
                  .optionalFunction("cuDevicePrimaryCtxRelease_v2")
                  .orElseGet(() -> driver.function("cuDevicePrimaryCtxRelease")));
    }
    int[] count = new int[1];
    check("cuDeviceGetCount", () -> JCudaDriver.cuDeviceGetCount(count));
    return count[0];
  }

  /** Such as 13.0: the newest CUDA that the driver runs. */
  public static String driverVersion() {
    return driverMajorVersion() + "." + driverCode() % 1000 / 10;
  }

  public static int driverMajorVersion() {
    return driverCode() / 1000;
  }

  /** A MIG slice's own UUID, and for a whole GPU its usual one. Empty before CUDA 11.4. */
  static Optional<byte[]> sliceUuid(int ordinal) {
    // The driver's handle for a device is its ordinal.
    return started()
        .sliceUuid
        .map(
            get ->
                NativeBuffer.bytesFrom(
                    16, result -> check(get.name(), () -> get.call(result, ordinal))));
  }

  static void releaseContext(int ordinal) {
    check("cuDevicePrimaryCtxRelease", () -> started().releaseContext.call(ordinal));
  }

  static boolean isIdle(long stream) {
    return isFinished(started().streamQuery.call(stream));
  }

  static boolean isReached(long event) {
    return isFinished(started().eventQuery.call(event));
  }

  private static Functions started() {
    return Objects.requireNonNull(functions, "the driver has not been started");
  }

  private static boolean isFinished(int status) {
    if (status != CUresult.CUDA_SUCCESS && status != CUresult.CUDA_ERROR_NOT_READY) {
      throw new BridgeException("work on the GPU failed: " + CUresult.stringFor(status));
    }
    return status == CUresult.CUDA_SUCCESS;
  }

  /** Behaves alike whether or not the user's code has switched JCuda's exceptions on. */
  static void check(String name, IntSupplier call) {
    try {
      int status = call.getAsInt();
      if (status != CUresult.CUDA_SUCCESS) {
        throw new BridgeException(name + " failed: " + CUresult.stringFor(status));
      }
    } catch (CudaException e) {
      throw new BridgeException(name + " failed: " + e.getMessage(), e);
    }
  }

  private static int driverCode() {
    int[] code = new int[1];
    check("cuDriverGetVersion", () -> JCudaDriver.cuDriverGetVersion(code));
    return code[0];
  }

  /**
   * JCuda unpacks its library to a fixed name in the temporary folder, and loads whatever it finds
   * there: half a file from an executor that starts beside this one, or one that another class
   * loader owns. So it is given a folder of its own while it loads.
   */
  private static void loadJCuda() {
    // The one lock that all class loaders share, and that guards the property.
    synchronized (System.getProperties()) {
      String shared = System.getProperty(TEMPORARY_FOLDER);
      try {
        Path own = ownFolder();
        try {
          System.setProperty(TEMPORARY_FOLDER, own.toString());
          Class.forName(JCudaDriver.class.getName());
        } finally {
          System.setProperty(TEMPORARY_FOLDER, shared);
          removeUnpacked(own);
        }
      } catch (IOException | ClassNotFoundException | LinkageError e) {
        throw new BridgeException(
            "JCuda did not load: "
                + e
                + ". The jar holds it for x86-64, where it needs the C++ library of GCC 5 or later;"
                + " elsewhere, put a build of it on java.library.path",
            e);
      }
    }
  }

  /**
   * It lasts until the JVM ends: another thread may read the property meanwhile, and use it later.
   */
  private static Path ownFolder() throws IOException {
    if (ownFolder == null) {
      ownFolder = Files.createTempDirectory(NativeLibrary.require(), "gradring");
      ownFolder.toFile().deleteOnExit();
    }
    return ownFolder;
  }

  private static void removeUnpacked(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      files
          .filter(file -> file.toString().contains("libJCuda"))
          .forEach(file -> file.toFile().delete());
    }
  }
}
