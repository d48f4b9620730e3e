package io.gradring.bridge.hip;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.NativeFunction;
import io.gradring.bridge.RawMemory;
import io.gradring.bridge.SharedLibrary;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** AMD's HIP runtime: its GPUs by ordinal, and calls that turn its statuses into exceptions. */
public final class Hip {
  // A test holds these against the real header.
  static final int NOT_READY = 600;
  static final int STREAM_NON_BLOCKING = 1;
  static final int EVENT_DISABLE_TIMING = 2;

  // Of hipDeviceProp_t as ROCm 5 laid it out, which later releases keep under the name R0000.
  static final int PROPERTIES_BYTES = 792;
  static final int ARCHITECTURE_OFFSET = 396;

  private static final int TEXT_BYTES = 256;

  private final Map<HipCall, NativeFunction> functions = new EnumMap<>(HipCall.class);

  /** Opens the first of {@code candidates} that loads. */
  public Hip(List<String> candidates, String remedy) {
    SharedLibrary library = SharedLibrary.open("AMD HIP runtime", candidates, remedy);
    for (HipCall call : HipCall.values()) {
      functions.put(call, library.function(call.symbol));
    }
  }

  public String file() {
    return function(HipCall.MALLOC).file();
  }

  /** Starts the runtime if need be. It fails where this process sees no GPU. */
  public int deviceCount() {
    return (int) result(HipCall.GET_DEVICE_COUNT, 0, 0);
  }

  /** Such as 6.3. */
  public String version() {
    long code = result(HipCall.RUNTIME_GET_VERSION, 0, 0);
    return code / 10_000_000 + "." + code / 100_000 % 100;
  }

  public String name(int ordinal) {
    return text(HipCall.DEVICE_GET_NAME, ordinal);
  }

  /** The address as sysfs writes it, such as 0000:3b:00.0. */
  public String pciAddress(int ordinal) {
    return text(HipCall.DEVICE_GET_PCI_BUS_ID, ordinal);
  }

  /** The UUID as rocminfo writes it, or empty for a GPU that has none, which gives XX. */
  public String uuid(int ordinal) {
    String digits =
        NativeBuffer.textFrom(16, result -> call(HipCall.DEVICE_GET_UUID, result, ordinal, 0, 0));
    return digits.length() < 16 ? "" : "GPU-" + digits;
  }

  /** What to compile for, such as gfx90a:sramecc+:xnack-. */
  String architecture(int ordinal) {
    try (NativeBuffer properties = new NativeBuffer(PROPERTIES_BYTES)) {
      call(HipCall.GET_DEVICE_PROPERTIES, properties.address(), ordinal, 0, 0);
      return NativeBuffer.textFrom(
          TEXT_BYTES,
          name -> RawMemory.copy(properties.address() + ARCHITECTURE_OFFSET, name, TEXT_BYTES));
    }
  }

  NativeFunction function(HipCall call) {
    return Objects.requireNonNull(functions.get(call));
  }

  void call(HipCall call, long a) {
    call(call, a, 0, 0, 0);
  }

  /** The function ignores the arguments that it does not have. */
  void call(HipCall call, long a, long b, long c, long d) {
    check(call.symbol, function(call).call(a, b, c, d));
  }

  /** Calls a function whose first argument takes its result. */
  long result(HipCall call, long b, long c) {
    return NativeBuffer.wordFrom(result -> call(call, result, b, c, 0));
  }

  /** Queries a stream or an event. */
  boolean isFinished(HipCall query, long handle) {
    int status = function(query).call(handle);
    check("work on the GPU", status == NOT_READY ? 0 : status);
    return status == 0;
  }

  void check(String what, int status) {
    if (status != 0) {
      // The thread keeps the error until it is read, and RCCL or rocBLAS would take it for theirs.
      function(HipCall.GET_LAST_ERROR).call(0);
      throw new BridgeException(
          what + " failed: " + function(HipCall.GET_ERROR_NAME).textOf(status));
    }
  }

  private String text(HipCall call, int ordinal) {
    return NativeBuffer.textFrom(TEXT_BYTES, result -> call(call, result, TEXT_BYTES, ordinal, 0));
  }
}
