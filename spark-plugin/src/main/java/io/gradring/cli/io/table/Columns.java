package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The label and the features of a table, and how their values become an {@link Example}.
 *
 * @param labelName null if the model takes no label
 * @param subjects what a message calls each feature
 */
public record Columns(
    ColumnRequest request,
    @Nullable String labelName,
    List<Feature> features,
    List<String> subjects)
    implements Serializable {

  /** The label's column, once the rows are read. */
  public static final String LABEL = "gradring_label";

  /** Has the name of a row's class. */
  static final String CLASS = "gradring_class_name";

  /** The category of a missing text. */
  public static final String MISSING = "?";

  /** What a message calls the column at {@code position}, from 0. */
  public static String subject(int position, @Nullable String name) {
    return "column " + (position + 1) + (name == null ? "" : " (" + name + ")");
  }

  /** A feature's value from its text: null if it is missing, and that is allowed. */
  public @Nullable Object value(int feature, String text, Place place) throws IOException {
    if (ValueParser.isMissing(text)) {
      if (!request.encodes() && !request.values().dropIncomplete()) {
        throw place.problem(
            ValueParser.missing(text, subjects.get(feature)) + ", or --pipeline to fill such gaps");
      }
      return null;
    }
    return features.get(feature).kind() == Feature.Kind.TEXT
        ? text
        : request.values().number(text, place, subjects.get(feature), adviceOnText());
  }

  String adviceOnText() {
    if (!request.encodes()) {
      return "Give --label if this column is the label, --ignore to leave it out, --pipeline to"
          + " encode its text, or --header yes for a header";
    }
    return request.trained().isEmpty()
        ? "Correct it, or give --text if this column holds categories, or --ignore to leave it out"
        : "The model was trained on numbers there";
  }

  public Example example(Place place, String label, @Nullable Object[] values, List<?> cells)
      throws IOException {
    String name = labelName == null ? "" : request.values().label(label, place);
    boolean dropped =
        name == null || (request.values().dropIncomplete() && Arrays.asList(values).contains(null));
    return new Example(place, name == null ? "" : name, label, values, cells, dropped);
  }
}
