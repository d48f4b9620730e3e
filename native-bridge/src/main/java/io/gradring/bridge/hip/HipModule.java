package io.gradring.bridge.hip;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.bridge.gpu.KernelModule;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * The kernels of a code object. HIP loads them all with it, so a later look-up waits for nothing.
 */
final class HipModule implements KernelModule {
  private final Hip hip;
  private final long stream;
  private final long module;
  private final Map<String, Long> kernels = new HashMap<>();
  private final NativeBuffer words;

  HipModule(Hip hip, NativeBuffer code, long stream) {
    this.hip = hip;
    this.stream = stream;
    module = hip.result(HipCall.MODULE_LOAD, code.address(), 0);
    words = new NativeBuffer((long) MAX_ARGUMENT_WORDS * Long.BYTES);
  }

  @Override
  public void launch(String symbol, long usefulBlocks, long[] arguments) {
    for (int i = 0; i < arguments.length; i++) {
      long place = Objects.checkIndex(i, MAX_ARGUMENT_WORDS);
      RawMemory.putLong(words.address() + place * Long.BYTES, arguments[i]);
    }
    int status =
        launch(
            hip.function(HipCall.MODULE_LAUNCH).address(),
            kernels.computeIfAbsent(symbol, this::find),
            KernelModule.blocksFor(usefulBlocks),
            BLOCK_THREADS,
            stream,
            words.address());
    hip.check(symbol, status);
  }

  @Override
  public void close() {
    words.close();
    hip.call(HipCall.MODULE_UNLOAD, module);
  }

  private long find(String symbol) {
    try (NativeBuffer name = NativeBuffer.of(symbol.getBytes(UTF_8))) {
      return hip.result(HipCall.MODULE_GET_FUNCTION, module, name.address());
    }
  }

  private static native int launch(
      long function, long kernel, int blocks, int threads, long stream, long words);
}
