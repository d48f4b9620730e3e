package io.gradring.nccl;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/** Where NVIDIA's libraries may be: on the loader's path, or in conda, wheels or a CUDA toolkit. */
final class LibrarySearch {
  private LibrarySearch() {}

  /**
   * What to give dlopen, in order. A setting that names a file is the only candidate.
   *
   * @param python the application's interpreter, or empty
   */
  static List<String> candidates(String setting, List<String> names, String python) {
    if (!setting.isEmpty()) {
      return List.of(setting);
    }
    Stream<String> installed =
        folders(python)
            .distinct()
            .flatMap(folder -> names.stream().map(folder::resolve))
            .filter(Files::exists)
            .map(Path::toString);
    return Stream.concat(names.stream(), installed).toList();
  }

  private static Stream<Path> folders(String python) {
    Stream<Path> libs = prefixes(python).flatMap(prefix -> children(prefix, "lib(64)?"));
    return Stream.concat(
        libs.flatMap(lib -> Stream.concat(Stream.of(lib), wheelsUnder(lib))),
        variable("PYTHONPATH").flatMap(LibrarySearch::wheelsIn));
  }

  /** Folders with a bin and a lib, the application's own first. */
  private static Stream<Path> prefixes(String python) {
    return Stream.of(
            Stream.of(python, System.getenv().getOrDefault("PYSPARK_PYTHON", ""))
                .filter(interpreter -> interpreter.contains("/"))
                .map(interpreter -> Path.of(interpreter).toAbsolutePath().resolve("../..")),
            variable("CONDA_PREFIX"),
            variable("VIRTUAL_ENV"),
            variable("CUDA_HOME"),
            variable("PATH").map(bin -> bin.resolve("..")),
            variable("HOME").map(home -> home.resolve(".local")),
            Stream.of(Path.of("/usr/local/cuda")))
        .flatMap(prefixes -> prefixes)
        .map(Path::normalize);
  }

  private static Stream<Path> wheelsUnder(Path lib) {
    return children(lib, "python3.*")
        .flatMap(version -> children(version, "(site|dist)-packages"))
        .flatMap(LibrarySearch::wheelsIn);
  }

  /** The wheels of CUDA 11 and 12 have a folder each, and those of 13 share {@code cu13}. */
  private static Stream<Path> wheelsIn(Path packages) {
    return children(packages.resolve("nvidia"), "nccl|cublas|cu\\d+")
        .map(wheel -> wheel.resolve("lib"));
  }

  /** Relative entries are passed over: code should not load from wherever a process starts. */
  private static Stream<Path> variable(String name) {
    return Arrays.stream(System.getenv().getOrDefault(name, "").split(File.pathSeparator))
        .map(Path::of)
        .filter(Path::isAbsolute);
  }

  private static Stream<Path> children(Path folder, String pattern) {
    return Arrays.stream(Objects.requireNonNullElse(folder.toFile().list(), new String[0]))
        .filter(name -> name.matches(pattern))
        .sorted()
        .map(folder::resolve);
  }
}
