package io.gradring.benchmarks;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Measurements of several contenders, taken in turn. A shared machine's speed drifts within
 * seconds, so a ratio is the median of each round's own ratio.
 */
public final class Table {
  private record Ratio(String over, String under) {}

  private final List<String> columns = new ArrayList<>();
  private final Map<String, Map<String, List<Double>>> samples = new LinkedHashMap<>();
  private final List<Ratio> ratios = new ArrayList<>();

  public static String size(long bytes) {
    return bytes < 1 << 10
        ? bytes + " B"
        : bytes < 1 << 20 ? (bytes >> 10) + " KiB" : (bytes >> 20) + " MiB";
  }

  public static double median(List<Double> values) {
    return values.stream().sorted().toList().get(values.size() / 2);
  }

  public void measure(String column, int rounds, Map<String, DoubleSupplier> contenders) {
    columns.add(column);
    for (int round = 0; round < rounds; round++) {
      contenders.forEach((row, contender) -> cell(row, column).add(contender.getAsDouble()));
    }
    System.err.println("measured " + column);
  }

  /** For contenders that are slow to start, and so give all columns of a round at once. */
  public void measure(List<String> names, int rounds, Map<String, Supplier<double[]>> contenders) {
    columns.addAll(names);
    for (int round = 0; round < rounds; round++) {
      contenders.forEach(
          (row, contender) -> {
            double[] values = contender.get();
            for (int i = 0; i < names.size(); i++) {
              cell(row, names.get(i)).add(values[i]);
            }
          });
    }
    System.err.println("measured " + String.join(", ", names));
  }

  /** It is left out if either contender was not measured. */
  public Table ratio(String over, String under) {
    if (samples.containsKey(over) && samples.containsKey(under)) {
      ratios.add(new Ratio(over, under));
    }
    return this;
  }

  public List<String> rows() {
    return List.copyOf(samples.keySet());
  }

  /** The medians of a row; NaN where it has no result. */
  public double[] medians(String row) {
    return columns.stream()
        .map(column -> cell(row, column))
        .mapToDouble(values -> values.isEmpty() ? Double.NaN : median(values))
        .toArray();
  }

  public void print(String unit) {
    System.out.println(
        "| "
            + unit
            + " | "
            + String.join(" | ", columns)
            + " |\n|---|"
            + "--:|".repeat(columns.size()));
    for (String row : samples.keySet()) {
      printRow(row, medians(row));
    }
    for (Ratio ratio : ratios) {
      printRow(
          "*" + ratio.over() + " / " + ratio.under() + "*",
          columns.stream().mapToDouble(column -> ratioIn(ratio, column)).toArray());
    }
    System.out.println();
  }

  private double ratioIn(Ratio ratio, String column) {
    List<Double> over = cell(ratio.over(), column);
    List<Double> under = cell(ratio.under(), column);
    return over.isEmpty() || under.isEmpty()
        ? Double.NaN
        : median(
            IntStream.range(0, over.size()).mapToObj(i -> over.get(i) / under.get(i)).toList());
  }

  private List<Double> cell(String row, String column) {
    return samples
        .computeIfAbsent(row, first -> new LinkedHashMap<>())
        .computeIfAbsent(column, first -> new ArrayList<>());
  }

  private static void printRow(String name, double[] values) {
    StringBuilder line = new StringBuilder("| " + name + " |");
    for (double value : values) {
      line.append(
          Double.isNaN(value)
              ? " |"
              : String.format(
                  Locale.ROOT,
                  value < 10 ? " %.2f |" : value < 100 ? " %.1f |" : " %,.0f |",
                  value));
    }
    System.out.println(line);
  }
}
