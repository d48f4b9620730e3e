package io.gradring.cli.pipeline;

import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.Place;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/** The columns that a pipeline adds, and users' columns in its SQL. */
public final class ColumnNames {
  public static final String PREDICTION = "prediction";
  public static final String PROBABILITY = "probability";
  public static final String COMPONENTS = "components";
  static final String FEATURES = inner("features");

  private static final String INNER = "gradring_";

  /** Spark replaces the last two wherever they stand in a statement, also between quotes. */
  private static final Pattern RESERVED =
      Pattern.compile(
          "(?is)"
              + String.join(
                  "|",
                  PREDICTION,
                  PROBABILITY,
                  COMPONENTS,
                  INNER + ".*",
                  ".*__THIS__.*",
                  ".*\\$\\{.*"));

  private ColumnNames() {}

  /** A column between two stages. */
  public static String inner(String name) {
    return INNER + name;
  }

  static String quoted(String name) {
    return "`" + name.replace("`", "``") + "`";
  }

  static void check(List<Feature> features) throws IOException {
    Set<String> seen = new HashSet<>();
    for (Feature feature : features) {
      boolean twice = !seen.add(feature.name().toLowerCase(Locale.ROOT));
      if (twice || RESERVED.matcher(feature.name()).matches()) {
        throw new IOException(
            "A pipeline cannot take the column "
                + Place.quote(feature.name())
                + (twice
                    ? ", since another has that name too"
                    : ", since Spark or the pipeline uses that name itself")
                + ". Rename it, or give --ignore to leave it out");
      }
    }
  }
}
