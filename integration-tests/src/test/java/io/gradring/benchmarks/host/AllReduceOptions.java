package io.gradring.benchmarks.host;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.network.util.JavaUtils;

/**
 * The arguments of {@code benchmark allreduce}, which the head of bin/benchmark describes.
 *
 * @param only the contenders' short names, or empty for all
 */
record AllReduceOptions(
    List<Long> sizes, List<Long> busySizes, List<String> only, int rounds, Optional<Path> chart) {
  static AllReduceOptions parse(List<String> arguments) {
    boolean chosen = arguments.stream().anyMatch(each -> each.matches("(sizes|busy)=.*"));
    NamedArguments given =
        new NamedArguments(
            arguments.stream().map(each -> each.endsWith(".svg") ? "chart=" + each : each).toList(),
            Map.of(
                "sizes",
                chosen ? "" : "8,1k,64k,256k,1m,16m,128m",
                "busy",
                chosen ? "" : "1m,16m",
                "only",
                "",
                "rounds",
                "5",
                "chart",
                ""));
    return new AllReduceOptions(
        given.words("sizes").stream().map(JavaUtils::byteStringAsBytes).toList(),
        given.words("busy").stream().map(JavaUtils::byteStringAsBytes).toList(),
        given.words("only"),
        given.integer("rounds"),
        Optional.of(given.text("chart")).filter(name -> !name.isEmpty()).map(Path::of));
  }
}
