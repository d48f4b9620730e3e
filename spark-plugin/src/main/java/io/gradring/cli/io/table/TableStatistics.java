package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.Set;
import org.apache.spark.ml.linalg.Vector;

/**
 * What a scan finds in some rows, which it also checks. An error is returned in {@link #problem},
 * since Spark would retry a task that throws and bury its message in the job's failure.
 */
public final class TableStatistics implements Serializable {
  private static final int MAX_CLASSES = 10_000;
  private static final int MAX_CATEGORIES = 10_000;

  String problem = "";
  private long rows;
  private long dropped;
  private long values;
  private int widest;

  /** Each class, and how its first row spells it. */
  private final Map<String, String> classes = new HashMap<>();

  /** The values of each text feature, by its index. */
  private final Map<Integer, Set<String>> categories = new HashMap<>();

  private final long[] missing;

  /** The range of each feature that is a number. */
  private final double[] least;

  private final double[] most;

  TableStatistics(Columns columns) {
    missing = new long[columns.features().size()];
    least = new double[missing.length];
    most = new double[missing.length];
    Arrays.fill(least, Double.POSITIVE_INFINITY);
    Arrays.fill(most, Double.NEGATIVE_INFINITY);
  }

  /**
   * {@code known} has the training data's classes, or nothing if these rows are the training data.
   */
  void add(Example example, Columns columns, Set<String> known) throws IOException {
    if (example.dropped()) {
      dropped++;
      return;
    }
    rows++;
    values += missing.length;
    ColumnRequest request = columns.request();
    for (int i = 0; i < missing.length; i++) {
      Object value = example.features()[i];
      if (value == null) {
        missing[i]++;
      } else if (value instanceof Double number) {
        least[i] = Math.min(least[i], number);
        most[i] = Math.max(most[i], number);
      } else if (value instanceof Vector vector) {
        widest = Math.max(widest, vector.size());
        values += vector.numActives();
      }
    }
    if (request.target() == ColumnRequest.Target.NUMBER) {
      checkNumber(example.label(), example.place());
    } else if (request.target() == ColumnRequest.Target.CLASS
        && !classes.containsKey(example.label())) {
      addClass(example.label(), example.spelling(), known, example.place());
    }
  }

  /** Of all rows, from those of the table's parts in order. It throws the first problem. */
  static TableStatistics sum(List<TableStatistics> parts, Columns columns, DataFiles files)
      throws IOException {
    TableStatistics all = new TableStatistics(columns);
    Place place = new Place(files.path().toString(), 0);
    for (TableStatistics part : parts) {
      if (!part.problem.isEmpty()) {
        throw new IOException(part.problem);
      }
      all.addAll(part, place);
    }
    for (Map.Entry<Integer, Set<String>> column : all.categories.entrySet()) {
      if (column.getValue().size() > MAX_CATEGORIES) {
        throw place.problem(
            "%s has more than %s different texts, as ids and free text do"
                    .formatted(columns.subjects().get(column.getKey()), MAX_CATEGORIES)
                + ". Give --ignore to leave it out");
      }
    }
    if (all.rows == 0) {
      throw files.noRows();
    }
    return all;
  }

  /** Returns false once the feature has too many. */
  boolean addCategories(int feature, Collection<String> texts) {
    Set<String> seen = categories.computeIfAbsent(feature, i -> new HashSet<>());
    return seen.size() <= MAX_CATEGORIES && (!seen.addAll(texts) || seen.size() <= MAX_CATEGORIES);
  }

  private void addAll(TableStatistics later, Place place) throws IOException {
    values += later.values;
    rows += later.rows;
    dropped += later.dropped;
    widest = Math.max(widest, later.widest);
    Arrays.setAll(missing, i -> missing[i] + later.missing[i]);
    Arrays.setAll(least, i -> Math.min(least[i], later.least[i]));
    Arrays.setAll(most, i -> Math.max(most[i], later.most[i]));
    for (Map.Entry<String, String> label : later.classes.entrySet()) {
      addClass(label.getKey(), label.getValue(), Set.of(), place);
    }
    later.categories.forEach(this::addCategories);
  }

  public long rows() {
    return rows;
  }

  public long dropped() {
    return dropped;
  }

  /** About how many numbers the rows hold. */
  long values() {
    return values;
  }

  /** The length of the longest vector. */
  int widest() {
    return widest;
  }

  /** Each class, and its spelling in the file. */
  public Map<String, String> classes() {
    return classes;
  }

  public long missing(int feature) {
    return missing[feature];
  }

  /** Whether a feature that is a number has two different values, of which one may be missing. */
  public boolean varies(int feature) {
    return least[feature] < most[feature] || tick(feature).isPresent();
  }

  /** The one number of a feature that is missing wherever it does not have that. */
  public OptionalDouble tick(int feature) {
    return least[feature] == most[feature] && missing[feature] > 0
        ? OptionalDouble.of(least[feature])
        : OptionalDouble.empty();
  }

  private static void checkNumber(String label, Place place) throws IOException {
    if (Double.isNaN(ValueParser.plain(label))) {
      ValueParser.refuseFormatting(label, place, "the label");
      throw place.problem(
          "the label is %s, but --model linear needs a number, as do glm and --regression"
                  .formatted(Place.quote(label))
              + ". Give another --model, or --label for another column");
    }
  }

  private void addClass(String label, String spelling, Set<String> known, Place place)
      throws IOException {
    classes.putIfAbsent(label, spelling);
    String advice =
        ". Give --model linear to predict a number, or for trees --regression; or --label for"
            + " another column";
    if (ValueParser.plain(label) % 1 != 0 && ValueParser.looksNumeric(label)) {
      throw place.problem("the label " + label + " is a fraction, not a class" + advice);
    }
    if (classes.size() > MAX_CLASSES) {
      throw place.problem("there are more than " + MAX_CLASSES + " different labels" + advice);
    }
    if (!known.isEmpty() && !known.contains(label)) {
      throw place.problem(
          "--test-data has the label %s, which --data lacks. Spell them alike"
              .formatted(Place.quote(label)));
    }
  }
}
