package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Dictionary;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.rows.input.BadInputException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** MLlib's {@code StringIndexer}. */
public final class Indexing {
  private static final int UNSEEN = -1;

  private Indexing() {}

  public static StagePlanner.ModelMaker plan(StringIndexer stage, StagePlanner planner) {
    List<PlannedColumn> inputs = planner.inputs();
    int[] texts = inputs.stream().mapToInt(input -> textSlot(input, planner)).toArray();
    int[] labels = IntStream.generate(planner::newSlot).limit(texts.length).toArray();
    for (int i = 0; i < texts.length; i++) {
      boolean numeric = inputs.get(i).type() instanceof NumericType;
      planner.add(new CountLabels(texts[i], labels[i], stage.getStringOrderType(), numeric));
    }
    for (int i = 0; stage.getHandleInvalid().equals("skip") && i < texts.length; i++) {
      planner.add(new Index(texts[i], labels[i], Step.NO_SLOT, false));
    }
    boolean keeps = stage.getHandleInvalid().equals("keep");
    for (int i = 0; i < texts.length; i++) {
      Categories categories = new Categories(labels[i], keeps ? 1 : 0);
      int output = planner.output(i, DataTypes.DoubleType, categories);
      planner.add(new Index(texts[i], labels[i], output, keeps));
    }
    return (fitted, spark) ->
        new StringIndexerModel(
            stage.uid(),
            Arrays.stream(labels).mapToObj(slot -> fitted[slot].labels()).toArray(String[][]::new));
  }

  public static ColumnFunction function(StringIndexerModel model, int column) {
    return new Lookup(model.labelsArray()[column], model.getHandleInvalid().equals("keep"));
  }

  private static int textSlot(PlannedColumn input, StagePlanner planner) {
    if (input.textSlot() != Step.NO_SLOT) {
      return input.textSlot();
    }
    int slot = planner.newSlot();
    planner.add(new ToText(input.slot(), input.type(), slot));
    return slot;
  }

  private record ToText(int input, DataType type, int output) implements Step.Mapping {
    @Override
    public int[] inputs() {
      return new int[] {input};
    }

    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      Dictionary<String> dictionary = row.dictionary(output);
      Map<Double, Integer> codes = new HashMap<>();
      return () -> {
        double number = row.numbers[input];
        if (RowValues.isNull(number)) {
          row.numbers[output] = RowValues.NULL;
          return true;
        }
        Integer code = codes.get(number);
        if (code == null) {
          code = dictionary.code(Casts.text(type, number));
          codes.put(number, code);
        }
        row.numbers[output] = code;
        return true;
      };
    }
  }

  /** MLlib makes no label of a {@code numeric} column's NaN. */
  private record CountLabels(int input, int output, String order, boolean numeric)
      implements Step.Fitting {
    @Override
    public int[] inputs() {
      return new int[] {input};
    }

    @Override
    public Reduction start(RowValues row) {
      Counts<String> counts = new Counts<>(row.dictionary(input));
      return new Reduction() {
        @Override
        public boolean apply() {
          if (!Double.isNaN(row.numbers[input])) {
            counts.add((int) row.numbers[input], 1);
          }
          return true;
        }

        @Override
        public Optional<Fitted> merge(Communicator communicator) throws BadInputException {
          return Optional.of(
              Fitted.ofLabels(
                  counts.merge(communicator).stream()
                      .filter(label -> !numeric || !label.getKey().equals("NaN"))
                      .sorted(comparator())
                      .map(Map.Entry::getKey)
                      .toArray(String[]::new)));
        }
      };
    }

    private Comparator<Map.Entry<String, Long>> comparator() {
      // Spark 3 compares UTF-16, and Spark 4 UTF-8.
      Comparator<Map.Entry<String, Long>> alphabet =
          org.apache.spark.package$.MODULE$.SPARK_VERSION().startsWith("3.")
              ? Map.Entry.comparingByKey()
              : Map.Entry.comparingByKey(CountLabels::compareCodePoints);
      Comparator<Map.Entry<String, Long>> frequency = Map.Entry.comparingByValue();
      return switch (order) {
        case "alphabetAsc" -> alphabet;
        case "alphabetDesc" -> alphabet.reversed();
        case "frequencyAsc" -> frequency.thenComparing(alphabet);
        default -> frequency.reversed().thenComparing(alphabet);
      };
    }

    private static int compareCodePoints(String one, String other) {
      int at = StringUtils.indexOfDifference(one, other);
      return at < 0 || at == Math.min(one.length(), other.length())
          ? one.length() - other.length()
          : one.codePointAt(at) - other.codePointAt(at);
    }
  }

  /** With no output, it drops the rows that have no label. */
  private record Index(int input, int labels, int output, boolean keeps) implements Step.Mapping {
    @Override
    public int[] inputs() {
      return new int[] {input, labels};
    }

    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      return new Lookup(fitted[labels].labels(), keeps).bind(row, inputs(), output);
    }
  }

  private static final class Lookup implements ColumnFunction {
    private static final long serialVersionUID = 1;

    private final String[] labels;
    private final Double invalid;
    private transient volatile @Nullable Map<UTF8String, Double> indices;

    Lookup(String[] labels, boolean keeps) {
      this.labels = labels;
      this.invalid = (double) (keeps ? labels.length : UNSEEN);
    }

    @Override
    public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
      int input = inputs[0];
      Dictionary<String> dictionary = row.dictionary(input);
      return new Step.RowOperation() {
        private int[] byCode = new int[0];
        private int known;

        @Override
        public boolean apply() throws BadInputException {
          double code = row.numbers[input];
          if (code >= known) {
            lookUpNewTexts();
          }
          int index = Double.isNaN(code) ? invalid.intValue() : byCode[(int) code];
          if (output == Step.NO_SLOT) {
            return index != UNSEEN;
          } else if (index == UNSEEN) {
            throw new BadInputException("a StringIndexer meets a null or an unseen label");
          }
          row.numbers[output] = index;
          return true;
        }

        private void lookUpNewTexts() {
          if (byCode.length < dictionary.size()) {
            byCode = Arrays.copyOf(byCode, 2 * dictionary.size());
          }
          for (; known < dictionary.size(); known++) {
            byCode[known] = index(UTF8String.fromString(dictionary.value(known)));
          }
        }
      };
    }

    private int index(UTF8String text) {
      return indices().getOrDefault(text, invalid).intValue();
    }

    @Override
    public @Nullable Object apply(@Nullable Object text) {
      Double index = indices().getOrDefault((UTF8String) text, invalid);
      return index == UNSEEN ? null : index;
    }

    private Map<UTF8String, Double> indices() {
      Map<UTF8String, Double> known = indices;
      if (known == null) {
        known = new HashMap<>();
        for (int index = 0; index < labels.length; index++) {
          if (labels[index] != null) {
            known.put(UTF8String.fromString(labels[index]), (double) index);
          }
        }
        indices = known;
      }
      return known;
    }
  }
}
