package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Blas;
import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuStream;
import java.util.function.Function;

/**
 * All that this package needs from a GPU's vendor.
 *
 * @param blas opens the vendor's BLAS for a stream, when the first product needs it
 */
public record GpuRuntime(Gpu gpu, Function<GpuStream, Blas> blas) {}
