package io.gradring.nccl;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.Cuda;
import io.gradring.bridge.Gpu;
import io.gradring.bridge.Nccl;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** What this process would run NCCL with. {@code ncclVersion} is empty if there is none. */
public record GpuStack(Part driver, Part nccl, Part cublas, String ncclVersion) {
  /** The text describes the part, or says why it is absent and what helps. */
  public record Part(boolean present, String text) {}

  public static GpuStack inspect(NcclOptions options) {
    Part nccl =
        part(
            () -> {
              Nccl library = Libraries.nccl(options);
              return "NCCL " + library.version() + " at " + library.path();
            });
    Part driver = part(GpuStack::describeDriver);
    return new GpuStack(
        driver,
        nccl,
        part(() -> "cuBLAS " + Libraries.describeCublas(options, driver.present())),
        nccl.present() ? Libraries.nccl(options).version() : "");
  }

  private static String describeDriver() {
    String gpus =
        IntStream.range(0, Cuda.deviceCount())
            .mapToObj(Gpu::name)
            .collect(Collectors.joining(", "));
    return "driver for CUDA " + Cuda.driverVersion() + ", with " + gpus;
  }

  private static Part part(Supplier<String> description) {
    try {
      return new Part(true, description.get());
    } catch (BridgeException e) {
      return new Part(false, String.valueOf(e.getMessage()));
    }
  }
}
