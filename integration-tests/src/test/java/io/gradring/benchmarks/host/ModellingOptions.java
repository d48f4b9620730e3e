package io.gradring.benchmarks.host;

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
    NamedArguments given =
        new NamedArguments(
            arguments,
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
    return new ModellingOptions(
        given.words("works", WORKS),
        given.words("sides", SIDES),
        given.integer("rounds"),
        given.words("once", WORKS),
        given.integer("parallelism"),
        Double.parseDouble(given.text("share")));
  }
}
