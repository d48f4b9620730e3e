package io.gradring.bridge.cuda;

import static io.gradring.bridge.cuda.Cuda.check;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.gpu.KernelModule;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.JCudaDriver;

/** The kernels of the checked-in PTX. */
public final class CudaModule implements KernelModule {
  private static final Pattern ENTRY = Pattern.compile("\\.entry (\\w+)");

  private final CUmodule module = new CUmodule();
  private final Map<String, CUfunction> functions = new HashMap<>();
  private final CudaStream stream;

  /** JCuda would pin an array, and so stop garbage collection for as long as a launch blocks. */
  private final LongBuffer words =
      ByteBuffer.allocateDirect(MAX_ARGUMENT_WORDS * Long.BYTES)
          .order(ByteOrder.nativeOrder())
          .asLongBuffer();

  private final Pointer parameters = Pointer.to(Pointer.to(words));

  CudaModule(CudaStream stream) {
    this.stream = stream;
    byte[] ptx = readPtx();
    check(
        "cuModuleLoadData",
        () -> JCudaDriver.cuModuleLoadData(module, Arrays.copyOf(ptx, ptx.length + 1)));
    try {
      ENTRY
          .matcher(new String(ptx, StandardCharsets.US_ASCII))
          .results()
          .forEach(entry -> functions.put(entry.group(1), find(entry.group(1))));
    } catch (BridgeException e) {
      close();
      throw e;
    }
  }

  @Override
  public void launch(String symbol, long usefulBlocks, long[] arguments) {
    CUfunction function = functions.get(symbol);
    if (function == null) {
      throw new BridgeException("kernels.ptx has no kernel " + symbol);
    }
    int blocks = KernelModule.blocksFor(usefulBlocks);
    words.put(0, arguments);
    check(
        symbol,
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
    try (InputStream ptx = NativeLibrary.class.getResourceAsStream("kernels.ptx")) {
      return ptx.readAllBytes();
    } catch (IOException e) {
      throw new BridgeException("cannot read kernels.ptx from the jar", e);
    }
  }
}
