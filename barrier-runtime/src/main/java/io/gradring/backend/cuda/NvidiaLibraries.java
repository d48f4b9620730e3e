package io.gradring.backend.cuda;

import io.gradring.backend.nccl.NcclOptions;
import io.gradring.bridge.Nccl;
import io.gradring.bridge.cuda.Cublas;
import io.gradring.bridge.cuda.Cuda;
import io.gradring.bridge.gpu.GpuStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Finds NCCL and cuBLAS. */
public final class NvidiaLibraries {
  private static final Map<String, Nccl> LOADED = new HashMap<>();

  private static final int OLDEST_CUBLAS = 11;
  private static final int NEWEST_CUBLAS = 13;
  private static final String CUBLAS_REMEDY =
      "Install a cuBLAS that is no newer than the driver on every executor, or name it in"
          + " spark.gradring.cublas.library";

  private NvidiaLibraries() {}

  public static synchronized Nccl nccl(NcclOptions options) {
    return LOADED.computeIfAbsent(
        options.ncclLibrary(),
        path ->
            new Nccl(
                LibrarySearch.candidates(path, List.of("libnccl.so.2"), options.python()),
                "Install NCCL 2.7 or later on every executor, or name it in"
                    + " spark.gradring.nccl.library"));
  }

  static Cublas cublas(NcclOptions options, GpuStream stream) {
    return new Cublas(cublasCandidates(options, Cuda.driverMajorVersion()), CUBLAS_REMEDY, stream);
  }

  static String describeCublas(NcclOptions options, boolean hasDriver) {
    int cuda = hasDriver ? Cuda.driverMajorVersion() : NEWEST_CUBLAS;
    return Cublas.describe(cublasCandidates(options, cuda), CUBLAS_REMEDY);
  }

  /** A cuBLAS that is newer than the driver loads, and then cannot start. */
  private static List<String> cublasCandidates(NcclOptions options, int driverMajorVersion) {
    List<String> names =
        IntStream.iterate(driverMajorVersion, major -> major >= OLDEST_CUBLAS, major -> major - 1)
            .mapToObj(major -> "libcublas.so." + major)
            .toList();
    return LibrarySearch.candidates(options.cublasLibrary(), names, options.python());
  }
}
