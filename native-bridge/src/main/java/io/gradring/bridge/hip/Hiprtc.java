package io.gradring.bridge.hip;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.bridge.BridgeException;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.NativeFunction;
import io.gradring.bridge.NativeLibrary;
import io.gradring.bridge.RawMemory;
import io.gradring.bridge.SharedLibrary;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** AMD's compiler library, which makes a code object of the kernels' headers in the jar. */
public final class Hiprtc {
  private static final Pattern INCLUDE = Pattern.compile("#include \"(.+)\"");
  private static final String SOURCE = "#include \"kernels.h\"\n";

  private final NativeFunction create;
  private final NativeFunction compile;
  private final NativeFunction logSize;
  private final NativeFunction log;
  private final NativeFunction codeSize;
  private final NativeFunction code;
  private final NativeFunction destroy;
  private final NativeFunction errorString;

  /** Never freed: HIP does not copy the code that it loads. */
  private final Map<String, NativeBuffer> compiled = new HashMap<>();

  public Hiprtc(List<String> candidates, String remedy) {
    SharedLibrary library = SharedLibrary.open("hipRTC", candidates, remedy);
    create = library.function("hiprtcCreateProgram");
    compile = library.function("hiprtcCompileProgram");
    logSize = library.function("hiprtcGetProgramLogSize");
    log = library.function("hiprtcGetProgramLog");
    codeSize = library.function("hiprtcGetCodeSize");
    code = library.function("hiprtcGetCode");
    destroy = library.function("hiprtcDestroyProgram");
    errorString = library.function("hiprtcGetErrorString");
  }

  public String describe() {
    return "hipRTC at " + compile.file();
  }

  synchronized NativeBuffer kernelsFor(String architecture) {
    return compiled.computeIfAbsent(architecture, first -> NativeBuffer.of(compile(architecture)));
  }

  /** It needs no GPU. */
  byte[] compile(String architecture) {
    Map<String, String> headers = new LinkedHashMap<>();
    addIncluded(SOURCE, headers);
    // No contraction: every backend must round alike.
    List<String> options = List.of("--offload-arch=" + architecture, "-ffp-contract=off");
    try (NativeBuffer source = NativeBuffer.of(SOURCE.getBytes(UTF_8));
        NativeBuffer name = NativeBuffer.of("gradring.hip".getBytes(UTF_8));
        NativeBuffer contents = textArray(headers.values());
        NativeBuffer names = textArray(headers.keySet());
        NativeBuffer words = textArray(options);
        NativeBuffer slot = new NativeBuffer(Long.BYTES)) {
      check(
          create.call(
              slot.address(),
              source.address(),
              name.address(),
              headers.size(),
              contents.address(),
              names.address()));
      long program = RawMemory.getLong(slot.address());
      try {
        int status = compile.call(program, options.size(), words.address(), 0);
        if (status != 0) {
          throw new BridgeException(
              "%s cannot compile the kernels for %s (%s). Install a ROCm that knows this GPU. %s"
                  .formatted(
                      describe(),
                      architecture,
                      errorString.textOf(status),
                      new String(read(program, logSize, log), UTF_8).trim()));
        }
        return read(program, codeSize, code);
      } finally {
        destroy.call(slot.address());
      }
    }
  }

  private byte[] read(long program, NativeFunction size, NativeFunction content) {
    long bytes = NativeBuffer.wordFrom(result -> check(size.call(program, result)));
    return bytes == 0
        ? new byte[0]
        : NativeBuffer.bytesFrom((int) bytes, result -> check(content.call(program, result)));
  }

  private void check(int status) {
    if (status != 0) {
      throw new BridgeException(describe() + " failed: " + errorString.textOf(status));
    }
  }

  private static void addIncluded(String source, Map<String, String> headers) {
    for (String name : INCLUDE.matcher(source).results().map(line -> line.group(1)).toList()) {
      if (!headers.containsKey(name)) {
        String header = readHeader(name);
        headers.put(name, header);
        addIncluded(header, headers);
      }
    }
  }

  private static String readHeader(String name) {
    try (InputStream header = NativeLibrary.class.getResourceAsStream("kernels/" + name)) {
      return new String(header.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new BridgeException("cannot read " + name + " from the jar", e);
    }
  }

  /** An array of C strings: the pointers, and behind them the characters. */
  private static NativeBuffer textArray(Collection<String> texts) {
    String pointers = "\0".repeat(texts.size() * Long.BYTES);
    NativeBuffer array = NativeBuffer.of((pointers + String.join("\0", texts)).getBytes(UTF_8));
    long pointer = array.address();
    long characters = pointer + pointers.length();
    for (String text : texts) {
      RawMemory.putLong(pointer, characters);
      pointer += Long.BYTES;
      characters += text.getBytes(UTF_8).length + 1;
    }
    return array;
  }
}
