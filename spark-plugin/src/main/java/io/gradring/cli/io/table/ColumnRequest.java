package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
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
    Names columns = new Names(names, place, Place.quote(shown));
    if (!trained.isEmpty()) {
      List<Integer> features = new ArrayList<>();
      for (Feature feature : trained) {
        features.add(columns.findTrained(feature.name()));
      }
      int labelAt = target == Target.NONE || label == null ? -1 : columns.findTrained(label);
      return new Selection(labelAt, features, Set.of());
    }
    int last = target == Target.NONE ? -1 : names.size() - 1;
    int labelAt =
        label == null
            ? columns.named("label"::equalsIgnoreCase).findFirst().orElse(last)
            : columns.find("--label", label);
    Set<Integer> left = columns.findAll("--ignore", ignored);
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
        target == Target.NONE ? -1 : labelAt, features, columns.findAll("--text", text));
  }

  private record Names(List<String> all, Place place, String quoted) {
    Set<Integer> findAll(String flag, List<String> columns) throws IOException {
      Set<Integer> found = new HashSet<>();
      for (String column : columns) {
        found.add(find(flag, column));
      }
      return found;
    }

    int find(String flag, String column) throws IOException {
      if (column.matches("[1-9]\\d{0,6}") && Integer.parseInt(column) <= all.size()) {
        return Integer.parseInt(column) - 1;
      }
      int found = byName(column);
      if (found < 0) {
        throw place.problem(
            "%s %s does not name one column of %s. Give a name, or a number from 1 to %s,"
                    .formatted(flag, column, quoted, all.size())
                + " or --skip-lines for a title");
      }
      return found;
    }

    int findTrained(String column) throws IOException {
      int found = byName(column);
      if (found < 0) {
        throw place.problem(
            "the model needs one column named %s, but the columns are %s"
                    .formatted(Place.quote(column), quoted)
                + ". Name them as in the training data, or give --skip-lines for a title");
      }
      return found;
    }

    /** -1 unless just one has it. Letter case counts only between names that are else alike. */
    private int byName(String column) {
      int[] found =
          named(all.contains(column) ? column::equals : column::equalsIgnoreCase).toArray();
      return found.length == 1 ? found[0] : -1;
    }

    IntStream named(Predicate<String> matches) {
      return IntStream.range(0, all.size()).filter(i -> matches.test(all.get(i)));
    }
  }
}
