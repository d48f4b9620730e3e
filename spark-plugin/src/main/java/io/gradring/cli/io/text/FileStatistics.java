package io.gradring.cli.io.text;

import java.io.IOException;
import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.sql.SparkSession;

/**
 * One file's row counts, width and labels, from a first pass that also checks it. An error is
 * returned in {@code problem}, since Spark would retry a task that throws and bury its message in
 * the job's failure.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record FileStatistics(String problem, long rows, long dropped, int columns, String[] labels)
    implements Serializable {
  private static final int MOST_CLASSES = 10_000;

  /**
   * What rows must match. For test data, {@code classes} and {@code columns} are the training
   * data's; for the training data itself, they are empty and 0.
   */
  record RowConstraints(boolean classifies, Set<String> classes, int columns)
      implements Serializable {}

  static List<FileStatistics> of(
      SparkSession spark, TextFiles files, TextFormat format, RowConstraints expected)
      throws IOException {
    List<FileStatistics> statistics =
        files.numbers(spark).map(part -> of(files, part, format, expected)).collect();
    for (FileStatistics file : statistics) {
      if (!file.problem().isEmpty()) {
        throw new IOException(file.problem());
      }
    }
    if (statistics.stream().allMatch(file -> file.rows() == 0)) {
      throw files.noRows();
    }
    return statistics;
  }

  private static FileStatistics of(
      TextFiles files, int part, TextFormat format, RowConstraints expected) {
    long rows = 0;
    long dropped = 0;
    int columns = 0;
    Set<String> labels = new HashSet<>();
    TextFormat.LineParser parser = format.parser();
    try (TextFileReader lines = files.open(part)) {
      for (var example = TextFormat.next(lines, parser);
          example != null;
          example = TextFormat.next(lines, parser)) {
        String label = example.label();
        if (label == null) {
          dropped++;
          continue;
        }
        rows++;
        columns = Math.max(columns, example.features().size());
        if (expected.columns() > 0 && columns > expected.columns()) {
          throw example
              .line()
              .problem(
                  "there are "
                      + columns
                      + " features, but --data has "
                      + expected.columns()
                      + ". Give --features with the number in both");
        }
        if (!expected.classifies()) {
          checkTarget(label, example.line());
        } else if (labels.add(label)) {
          checkClass(label, example.line(), labels.size(), expected.classes());
        }
      }
      return new FileStatistics("", rows, dropped, columns, labels.toArray(String[]::new));
    } catch (IOException e) {
      return new FileStatistics(String.valueOf(e.getMessage()), 0, 0, 0, new String[0]);
    }
  }

  private static void checkTarget(String label, NumberedLine line) throws IOException {
    if (Double.isNaN(ValueParser.plain(label))) {
      ValueParser.refuseFormatting(label, line, "the label");
      throw line.problem(
          "the label is "
              + NumberedLine.quote(label)
              + ", but --model linear needs a number. Give another --model, or --label for another"
              + " column");
    }
  }

  private static void checkClass(String label, NumberedLine line, int count, Set<String> known)
      throws IOException {
    String advice = ". Give --model linear to predict a number, or --label for another column";
    if (ValueParser.plain(label) % 1 != 0 && ValueParser.looksNumeric(label)) {
      throw line.problem("the label " + label + " is a fraction, not a class" + advice);
    }
    if (count > MOST_CLASSES) {
      throw line.problem("there are more than " + MOST_CLASSES + " different labels" + advice);
    }
    if (!known.isEmpty() && !known.contains(label)) {
      throw line.problem(
          "--test-data has the label "
              + NumberedLine.quote(label)
              + ", which --data lacks. Spell them alike");
    }
  }
}
