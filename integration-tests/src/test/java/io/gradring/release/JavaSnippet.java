package io.gradring.release;

import java.util.Map;
import java.util.stream.Collectors;

/** A block of the manual, in the two parts that a source file keeps apart. */
record JavaSnippet(String imports, String statements) {
  static JavaSnippet of(String text) {
    Map<Boolean, String> parts =
        text.lines()
            .collect(
                Collectors.partitioningBy(
                    line -> line.startsWith("import "), Collectors.joining("\n")));
    return new JavaSnippet(parts.get(true), parts.get(false));
  }

  /** The code after the change. */
  static JavaSnippet ofDiff(String diff) {
    return of(diff.replaceAll("(?m)^-.*\n|^[+ ]", ""));
  }
}
