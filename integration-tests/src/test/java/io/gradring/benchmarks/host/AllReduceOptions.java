package io.gradring.benchmarks.host;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.network.util.JavaUtils;

/**
 * The arguments of {@code benchmark allreduce}, which the head of bin/benchmark describes.
 *
 * @param only the contenders' short names, or empty for all
 */
record AllReduceOptions(
    List<Long> sizes, List<Long> busySizes, List<String> only, int rounds, Optional<Path> chart) {
  static AllReduceOptions parse(List<String> arguments) {
    Map<String, String> given = new HashMap<>();
    for (String argument : arguments) {
      String[] parts = (argument.endsWith(".svg") ? "chart=" + argument : argument).split("=", 2);
      if (parts.length < 2 || !parts[0].matches("sizes|busy|only|rounds|chart")) {
        throw new IllegalArgumentException(
            "Cannot read '" + argument + "'. The head of bin/benchmark lists the arguments");
      }
      given.put(parts[0], parts[1]);
    }
    if (!given.containsKey("sizes") && !given.containsKey("busy")) {
      given.putAll(Map.of("sizes", "8,1k,64k,256k,1m,16m,128m", "busy", "1m,16m"));
    }
    return new AllReduceOptions(
        words(given, "sizes").map(JavaUtils::byteStringAsBytes).toList(),
        words(given, "busy").map(JavaUtils::byteStringAsBytes).toList(),
        words(given, "only").toList(),
        Integer.parseInt(given.getOrDefault("rounds", "5")),
        Optional.ofNullable(given.get("chart")).map(Path::of));
  }

  private static Stream<String> words(Map<String, String> given, String name) {
    return Stream.ofNullable(given.get(name)).flatMap(list -> Stream.of(list.split(",", -1)));
  }
}
