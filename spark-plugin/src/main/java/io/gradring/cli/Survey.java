package io.gradring.cli;

import java.io.IOException;
import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.spark.sql.SparkSession;

/**
 * What one file holds. A problem is returned, since an exception would be retried, and arrive
 * buried in a job's failure.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Survey(String problem, long rows, long dropped, int columns, String[] labels)
    implements Serializable {
  private static final int MOST_CLASSES = 10_000;

  /**
   * {@code classes} and {@code columns} are the training data's, or empty and 0 while it is read.
   */
  record Expected(boolean classifies, Set<String> classes, int columns) implements Serializable {}

  static List<Survey> of(SparkSession spark, TextFiles files, TextFormat format, Expected expected)
      throws IOException {
    List<Survey> surveys =
        files.numbers(spark).map(part -> of(files, part, format, expected)).collect();
    for (Survey survey : surveys) {
      if (!survey.problem().isEmpty()) {
        throw new IOException(survey.problem());
      }
    }
    if (surveys.stream().allMatch(survey -> survey.rows() == 0)) {
      throw files.noRows();
    }
    return surveys;
  }

  private static Survey of(TextFiles files, int part, TextFormat format, Expected expected) {
    long rows = 0;
    long dropped = 0;
    int columns = 0;
    Set<String> labels = new HashSet<>();
    TextFormat.Parser parser = format.parser();
    try (Lines lines = files.open(part)) {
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
      return new Survey("", rows, dropped, columns, labels.toArray(String[]::new));
    } catch (IOException e) {
      return new Survey(String.valueOf(e.getMessage()), 0, 0, 0, new String[0]);
    }
  }

  private static void checkTarget(String label, Line line) throws IOException {
    if (Double.isNaN(Values.plain(label))) {
      throw line.problem(
          "the label is "
              + Line.quote(label)
              + ", but --model linear needs a number. Give another --model, or --label for another"
              + " column");
    }
  }

  private static void checkClass(String label, Line line, int count, Set<String> known)
      throws IOException {
    String advice = ". Give --model linear to predict a number, or --label for another column";
    if (Values.plain(label) % 1 != 0 && Values.looksNumeric(label)) {
      throw line.problem("the label " + label + " is a fraction, not a class" + advice);
    }
    if (count > MOST_CLASSES) {
      throw line.problem("there are more than " + MOST_CLASSES + " different labels" + advice);
    }
    if (!known.isEmpty() && !known.contains(label)) {
      throw line.problem(
          "--test-data has the label "
              + Line.quote(label)
              + ", which --data lacks. Spell them alike");
    }
  }
}
