package io.gradring.bridge.cuda;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.SharedLibrary;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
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

  private static volatile long streamQuery;
  private static volatile long eventQuery;
  private static volatile long sliceUuid;
  private static @Nullable Path ownFolder;

  private Cuda() {}

  /** Starts the driver if need be, and counts the GPUs that this process sees. */
  public static synchronized int deviceCount() {
    if (streamQuery == 0) {
      SharedLibrary driver =
          SharedLibrary.open(
              "NVIDIA driver",
              List.of("libcuda.so.1"),
              "Install the driver, and give a container its GPUs");
      loadJCuda();
      check("cuInit", () -> JCudaDriver.cuInit(0));
      sliceUuid = driver.optionalSymbol("cuDeviceGetUuid_v2");
      eventQuery = driver.symbol("cuEventQuery");
      streamQuery = driver.symbol("cuStreamQuery");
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
    if (sliceUuid == 0) {
      return Optional.empty();
    }
    byte[] bytes = new byte[16];
    // The driver's handle for a device is its ordinal.
    check("cuDeviceGetUuid_v2", () -> uuid(sliceUuid, ordinal, bytes));
    return Optional.of(bytes);
  }

  static boolean isIdle(long stream) {
    return isFinished(query(streamQuery, stream));
  }

  static boolean isReached(long event) {
    return isFinished(query(eventQuery, event));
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

  private static native int query(long function, long handle);

  private static native int uuid(long function, int device, byte[] bytes);
}
