package io.gradring.bridge;

import static io.gradring.bridge.Cuda.check;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.JCudaDriver;

/** The kernels of the checked-in PTX, loaded for one stream and one thread at a time. */
public final class CudaKernels implements AutoCloseable {
  /** These two are fixed in dialect.h. */
  public static final int BLOCK_THREADS = 256;

  private static final int MAX_BLOCKS = 1024;

  private static final int MAX_WORDS = 16;

  private final CUmodule module = new CUmodule();
  private final Map<String, CUfunction> functions = new HashMap<>();
  private final CudaStream stream;

  /** JCuda would pin an array, and so stop garbage collection for as long as a launch blocks. */
  private final LongBuffer words =
      ByteBuffer.allocateDirect(MAX_WORDS * Long.BYTES)
          .order(ByteOrder.nativeOrder())
          .asLongBuffer();

  private final Pointer parameters = Pointer.to(Pointer.to(words));

  /** Loads the named kernels now, since a load can wait for all of the GPU's work. */
  public CudaKernels(CudaStream stream, List<String> names) {
    this.stream = stream;
    byte[] ptx = readPtx();
    check(
        "cuModuleLoadData",
        () -> JCudaDriver.cuModuleLoadData(module, Arrays.copyOf(ptx, ptx.length + 1)));
    try {
      names.forEach(name -> functions.put(name, find(name)));
    } catch (BridgeException e) {
      close();
      throw e;
    }
  }

  /** Queues a kernel on as many blocks as it can use, up to a limit; it strides over the rest. */
  public void launch(String name, long usefulBlocks, long[] arguments) {
    CUfunction function = Objects.requireNonNull(functions.get(name), name);
    int blocks = (int) Math.max(1, Math.min(usefulBlocks, MAX_BLOCKS));
    words.put(0, arguments);
    check(
        name,
        () ->
            JCudaDriver.cuLaunchKernel(
                function, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream.handle, parameters, null));
  }

  @Override
  public void close() {
    check("cuModuleUnload", () -> JCudaDriver.cuModuleUnload(module));
  }

  private CUfunction find(String name) {
    CUfunction function = new CUfunction();
    check(
        "cuModuleGetFunction " + name,
        () -> JCudaDriver.cuModuleGetFunction(function, module, name));
    return function;
  }

  private static byte[] readPtx() {
    try (InputStream ptx = CudaKernels.class.getResourceAsStream("kernels.ptx")) {
      return ptx.readAllBytes();
    } catch (IOException e) {
      throw new BridgeException("cannot read kernels.ptx from the jar", e);
    }
  }
}
