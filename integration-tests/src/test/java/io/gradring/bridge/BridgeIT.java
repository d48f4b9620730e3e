package io.gradring.bridge;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.junit.platform.console.ConsoleLauncher;

/** The C library in the jar, on hosts that are not like this one. */
class BridgeIT {
  @TempDir Path folder;

  @BeforeEach
  void needTools() {
    Tools.need();
  }

  @ParameterizedTest
  @ValueSource(strings = {"x86_64", "aarch64"})
  void exportsOnlyItsEntryPointsAndNeedsNothingPastGlibc217(String processor) throws IOException {
    String library = unpack(processor);
    assertThat(
            Command.run("nm", "--dynamic", "--defined-only", "--just-symbols", library)
                .output()
                .lines())
        .isNotEmpty()
        .allMatch(symbol -> symbol.startsWith("Java_io_gradring_bridge_"));
    String needs = Command.run("readelf", "--dynamic", "--version-info", library).output();
    assertThat(matches("Shared library: \\[(.*)]", needs))
        .allMatch(name -> name.matches("libc.so.6|libdl.so.2|ld-linux.*"));
    assertThat(matches("Name: (\\S+)", needs))
        .isNotEmpty()
        .allMatch(version -> version.matches("GLIBC_2\\.(\\d|1[0-7])(\\.\\d)?"));
  }

  @Test
  void theLoaderOfGlibc217BindsEverySymbol() throws IOException {
    Path old = Tools.path("glibc-2.17/x86_64-conda-linux-gnu/sysroot/lib64");
    // What ldd -r does, with that loader.
    Command bound =
        Command.run(
            List.of(
                old.resolve("ld-2.17.so").toString(),
                "--library-path",
                old.toString(),
                unpack("x86_64")),
            Map.of("LD_TRACE_LOADED_OBJECTS", "1", "LD_BIND_NOW", "1", "LD_WARN", "1"));
    assertThat(bound.output()).contains(old + "/libc.so.6", old + "/libdl.so.2");
    assertThat(bound.err()).isEmpty();
  }

  @Test
  void anEmulatedAarch64ReducesAndComputesAsPlainJavaDoes() {
    Path root = Tools.path("java-aarch64");
    List<String> line =
        new ArrayList<>(
            Command.java(
                Project.classPath(),
                // Under emulation the reference loops need the optimising compiler.
                "-XX:TieredStopAtLevel=4",
                ConsoleLauncher.class.getName(),
                "execute",
                "--disable-ansi-colors",
                "--include-classname=.*",
                "--select-class=io.gradring.backend.host.HostContractIT$PrivateTensors",
                "--select-iteration=method:io.gradring.kernel.KernelsIT#everyInstructionSetAgreesWithPlainJava(io.gradring.DataType)[0]"));
    line.set(0, root.resolve("usr/lib/jvm/java-17-openjdk-arm64/bin/java").toString());
    line.addAll(0, List.of("qemu-aarch64", "-cpu", "neoverse-n1", "-L", root.toString()));
    assertThat(
            Command.run(line, Map.of("LD_LIBRARY_PATH", "", "GRADRING_SKIP_NOTHING", "1")).output())
        .containsPattern("\\d\\d tests successful");
  }

  private String unpack(String processor) throws IOException {
    try (FileSystem jar = FileSystems.newFileSystem(Project.jar())) {
      Path library = jar.getPath("io/gradring/bridge/linux-" + processor + "/libgradring.so");
      return Files.copy(library, folder.resolve("libgradring.so")).toString();
    }
  }

  private static List<String> matches(String pattern, String text) {
    return Pattern.compile(pattern).matcher(text).results().map(found -> found.group(1)).toList();
  }
}
