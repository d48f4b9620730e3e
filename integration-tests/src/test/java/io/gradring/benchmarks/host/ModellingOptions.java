package io.gradring.benchmarks.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The arguments of {@code benchmark modelling}, which the head of bin/benchmark describes.
 *
 * @param once the works that MLlib does in the first round alone
 * @param share of each work's rows
 */
record ModellingOptions(
    List<String> works,
    List<String> sides,
    int rounds,
    List<String> once,
    int parallelism,
    double share) {
  private static final String WORKS =
      "tuning,wide,multinomial,float32,kmeans,pca,poisson,independent";
  private static final String SIDES = "gradring,mllib,sklearn";

  static ModellingOptions parse(List<String> arguments) {
    Map<String, String> given =
        new HashMap<>(
            Map.of(
                "works",
                WORKS,
                "sides",
                SIDES,
                "rounds",
                "3",
                "once",
                "tuning,wide,kmeans,poisson,independent",
                "parallelism",
                "4",
                "share",
                "1"));
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      if (parts.length < 2 || given.replace(parts[0], parts[1]) == null) {
        throw unknown(argument);
      }
    }
    return new ModellingOptions(
        words(given.get("works"), WORKS),
        words(given.get("sides"), SIDES),
        Integer.parseInt(given.get("rounds")),
        words(given.get("once"), WORKS),
        Integer.parseInt(given.get("parallelism")),
        Double.parseDouble(given.get("share")));
  }

  private static List<String> words(String list, String known) {
    List<String> words = list.isEmpty() ? List.of() : List.of(list.split(",", -1));
    if (!List.of(known.split(",", -1)).containsAll(words)) {
      throw unknown(list);
    }
    return words;
  }

  private static IllegalArgumentException unknown(String argument) {
    return new IllegalArgumentException(
        "Cannot read '" + argument + "'. The head of bin/benchmark lists the arguments");
  }
}
