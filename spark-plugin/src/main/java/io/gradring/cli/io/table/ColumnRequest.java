package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Which columns a command wants, and what it can take in them.
 *
 * @param label a name, a number from 1, or null for the default
 * @param text columns that hold categories, though they look like numbers
 * @param encodes whether a pipeline encodes text and fills in missing values
 * @param trained the features of a trained model, which are found by name; else empty
 */
public record ColumnRequest(
    Target target,
    @Nullable String label,
    List<String> ignored,
    List<String> text,
    boolean encodes,
    List<Feature> trained,
    ValueParser values)
    implements Serializable {
  /** What a model predicts. */
  public enum Target {
    CLASS,
    NUMBER,
    NONE
  }

  /** Positions from 0. {@code label} is -1 if there is none. */
  public record Selection(int label, List<Integer> features, Set<Integer> text) {}

  /** The request for further files, which a model of these features is to score. */
  public ColumnRequest like(@Nullable String labelName, List<Feature> features) {
    return new ColumnRequest(target, labelName, List.of(), List.of(), encodes, features, values);
  }

  /** Picks from the columns' {@code names}. {@code shown} is how a message quotes them. */
  public Selection select(List<String> names, Place place, String shown) throws IOException {
    if (!trained.isEmpty()) {
      List<Integer> features = new ArrayList<>();
      for (Feature feature : trained) {
        features.add(findTrained(feature.name(), names, place, shown));
      }
      return new Selection(
          target == Target.NONE || label == null ? -1 : findTrained(label, names, place, shown),
          features,
          Set.of());
    }
    int labelAt = label == null ? defaultLabel(names) : find("--label", label, names, place, shown);
    Set<Integer> left = findAll("--ignore", ignored, names, place, shown);
    if (left.contains(labelAt) && target != Target.NONE) {
      throw place.problem("--ignore names the label's column. Give --label for another");
    }
    List<Integer> features =
        IntStream.range(0, names.size())
            .filter(i -> i != labelAt && !left.contains(i))
            .boxed()
            .toList();
    if (features.isEmpty()) {
      throw place.problem(
          "there is no column beside the label. Check --separator and --ignore, or give"
              + " --skip-lines for a title");
    }
    return new Selection(
        target == Target.NONE ? -1 : labelAt,
        features,
        findAll("--text", text, names, place, shown));
  }

  private int defaultLabel(List<String> names) {
    return named("label", names, String::equalsIgnoreCase).stream()
        .findFirst()
        .orElse(target == Target.NONE ? -1 : names.size() - 1);
  }

  private static Set<Integer> findAll(
      String flag, List<String> columns, List<String> names, Place place, String shown)
      throws IOException {
    Set<Integer> found = new HashSet<>();
    for (String column : columns) {
      found.add(find(flag, column, names, place, shown));
    }
    return found;
  }

  private static int find(String flag, String column, List<String> names, Place place, String shown)
      throws IOException {
    if (column.matches("[1-9]\\d{0,6}") && Integer.parseInt(column) <= names.size()) {
      return Integer.parseInt(column) - 1;
    }
    return byName(column, names)
        .orElseThrow(
            () ->
                place.problem(
                    flag
                        + " "
                        + column
                        + " does not name one column of "
                        + Place.quote(shown)
                        + ". Give a name, or a number from 1 to "
                        + names.size()
                        + ", or --skip-lines for a title"));
  }

  private static int findTrained(String column, List<String> names, Place place, String shown)
      throws IOException {
    return byName(column, names)
        .orElseThrow(
            () ->
                place.problem(
                    "the model needs one column named "
                        + Place.quote(column)
                        + ", but the columns are "
                        + Place.quote(shown)
                        + ". Name them as in the training data, or give --skip-lines for a title"));
  }

  /** Letter case counts only between names that differ in nothing else. */
  private static Optional<Integer> byName(String column, List<String> names) {
    return Stream.of(
            named(column, names, String::equals), named(column, names, String::equalsIgnoreCase))
        .filter(found -> found.size() == 1)
        .map(found -> found.get(0))
        .findFirst();
  }

  private static List<Integer> named(
      String column, List<String> names, BiPredicate<String, String> same) {
    return IntStream.range(0, names.size())
        .filter(i -> same.test(names.get(i), column))
        .boxed()
        .toList();
  }
}
