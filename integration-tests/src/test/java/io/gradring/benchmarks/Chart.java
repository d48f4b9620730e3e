package io.gradring.benchmarks;

import java.util.List;
import java.util.Locale;

/** Time against size, on logarithmic axes, as SVG. */
public final class Chart {
  private static final List<String> COLOURS =
      List.of("#0b57d0", "#0b57d0", "#c5521b", "#c5521b", "#1e8e3e", "#5f6368");
  private static final List<String> DECADES =
      List.of("0.1 µs", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s");
  private static final int LEFT = 70;
  private static final int RIGHT = 620;
  private static final int TOP = 50;
  private static final int BOTTOM = 380;

  private Chart() {}

  public static String draw(Table table, List<Long> sizes, List<String> rows) {
    Svg chart = new Svg(800, 420, "Allreduce of float32 on two ranks (lower is faster)");
    for (int decade = 0; decade < DECADES.size(); decade++) {
      double y = y(Math.pow(10, decade - 1));
      chart.add(
          "<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>",
          LEFT, y, RIGHT, LEFT - 8, y + 4, DECADES.get(decade));
    }
    for (long size : sizes) {
      chart.add(
          "<text x='%.1f' y='%d' text-anchor='middle' font-size='11'>%s</text>",
          x(size, sizes), BOTTOM + 20, Table.size(size));
    }
    for (int row = 0; row < rows.size(); row++) {
      String stroke =
          "fill='none' stroke-width='2' stroke='"
              + COLOURS.get(row)
              + (rows.get(row).matches(".*TCP|Gloo") ? "' stroke-dasharray='6 4'" : "'");
      double[] times = table.medians(rows.get(row));
      StringBuilder points = new StringBuilder();
      for (int i = 0; i < times.length && !Double.isNaN(times[i]); i++) {
        points.append(
            String.format(Locale.ROOT, "%.1f,%.1f ", x(sizes.get(i), sizes), y(times[i])));
      }
      int legend = TOP + 22 * row;
      chart.add("<polyline points='%s' %s/>", points, stroke);
      chart.add(
          "<path d='M%d %dh30' %s/><text x='%d' y='%d'>%s</text>",
          RIGHT + 20, legend, stroke, RIGHT + 56, legend + 4, rows.get(row));
    }
    return chart.toString();
  }

  private static double x(long size, List<Long> sizes) {
    double first = (double) sizes.get(0);
    return LEFT
        + (RIGHT - LEFT)
            * Math.log((double) size / first)
            / Math.log((double) sizes.get(sizes.size() - 1) / first);
  }

  private static double y(double microseconds) {
    return BOTTOM - (BOTTOM - TOP) * (Math.log10(microseconds) + 1) / (DECADES.size() - 1);
  }
}
