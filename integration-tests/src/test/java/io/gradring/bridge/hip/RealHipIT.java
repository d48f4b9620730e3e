package io.gradring.bridge.hip;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.commons.io.IOUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** AMD's own headers and compiler, with no GPU. */
class RealHipIT {
  @TempDir Path folder;

  /** Writes the kernels' code for an architecture to a file. */
  static final class Compile {
    public static void main(String[] arguments) throws IOException {
      Files.write(
          Path.of(arguments[1]), new Hiprtc(List.of("libhiprtc.so.6"), "").compile(arguments[0]));
    }
  }

  @ParameterizedTest
  @CsvSource({"gfx90a:sramecc+:xnack-, 64", "gfx942, 64", "gfx1100, 32"})
  void everyKernelCompilesWithNoScratchMemoryAndWithExactRoots(String architecture, int lanes)
      throws IOException {
    String code = folder.resolve("kernels.co").toString();
    Command.run(
            Command.java(Project.classPath(), Compile.class.getName(), architecture, code),
            Map.of("LD_LIBRARY_PATH", Tools.path("hip-6/lib").toString()))
        .output();

    String notes = llvm("readelf", "--notes", code);
    String ptx =
        IOUtils.resourceToString("/io/gradring/bridge/kernels.ptx", StandardCharsets.UTF_8);
    assertThat(matches("\\.symbol: +(\\w+)\\.kd", notes))
        .containsExactlyInAnyOrderElementsOf(matches("\\.entry (\\w+)", ptx));
    assertThat(matches("\\.wavefront_size: +(\\d+)", notes)).containsOnly(Integer.toString(lanes));
    assertThat(matches("\\.private_segment_fixed_size: +(\\d+)", notes)).containsOnly("0");
    assertThat(matches("\\.uses_dynamic_stack: +(\\w+)", notes)).containsOnly("false");

    // The compiler's correctly rounded root refines a reciprocal. The bare instruction is inexact.
    String assembly = llvm("objdump", "--disassemble", code);
    assertThat(matches("(v_(sqrt|rsq)_f64)", assembly)).containsOnly("v_rsq_f64");
    assertThat(matches("(\\w+_atomic_\\w+)", assembly))
        .as("no float atomics, and no loops that stand for them")
        .allMatch(atomic -> atomic.matches("\\w+_atomic_add(_x2|_u32|_u64)?"));
  }

  /** The simulation then holds the bridge's calls to those signatures. */
  @Test
  void ourNumbersAndTheSimulationsSignaturesAreTheHeaders() throws IOException {
    Path simulated = Project.path("integration-tests/src/test/c/hip");
    StringBuilder source = new StringBuilder("#include \"" + simulated + "/runtime.c\"\n");
    Map.of(
            "hipErrorNotReady", Hip.NOT_READY,
            "hipStreamNonBlocking", Hip.STREAM_NON_BLOCKING,
            "hipEventDisableTiming", Hip.EVENT_DISABLE_TIMING,
            "hipHostMallocDefault", 0,
            "sizeof(hipUUID)", 16,
            "sizeof(hipDeviceProp_t)", Hip.PROPERTIES_BYTES,
            "offsetof(hipDeviceProp_t, gcnArchName)", Hip.ARCHITECTURE_OFFSET)
        .forEach(
            (theirs, ours) ->
                source.append("_Static_assert(%1$s == %2$d, \"%1$s\");\n".formatted(theirs, ours)));
    Command.run(
            "cc",
            "-fsyntax-only",
            "-D_GNU_SOURCE",
            "-DREAL_HEADERS",
            "-D__HIP_PLATFORM_AMD__",
            "-DSHIPPED_PTX=\"\"",
            "-I" + Tools.path("hip-headers/usr/include"),
            Files.writeString(folder.resolve("check.c"), source).toString(),
            simulated.resolve("compiler.c").toString())
        .output();
  }

  private static String llvm(String tool, String option, String file) {
    return Command.run(Tools.path("hip-6/bin/llvm-" + tool).toString(), option, file).output();
  }

  private static List<String> matches(String pattern, String text) {
    return Pattern.compile(pattern).matcher(text).results().map(found -> found.group(1)).toList();
  }
}
