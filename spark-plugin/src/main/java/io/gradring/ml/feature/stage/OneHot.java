package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.column.VectorBuffer;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.input.BadInputException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.feature.OneHotEncoder;
import org.apache.spark.ml.feature.OneHotEncoderModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** MLlib's {@code OneHotEncoder}, for one column. */
public final class OneHot implements ColumnFunction {
  private static final long serialVersionUID = 1;
  private static final int MAX_CACHED = 1 << 16;

  private final int categories;
  private final boolean keeps;
  private final int size;

  /** A vector never changes, so all rows of a category share one. */
  private transient volatile @Nullable AtomicReferenceArray<@Nullable InternalRow> vectors;

  private OneHot(int categories, boolean dropsLast, boolean keeps) {
    this.categories = categories;
    this.keeps = keeps;
    this.size = categories + (keeps ? 1 : 0) - (dropsLast ? 1 : 0);
  }

  public static StagePlanner.ModelMaker plan(OneHotEncoder stage, StagePlanner planner) {
    boolean keeps = stage.getHandleInvalid().equals("keep");
    List<Categories> counts = new ArrayList<>();
    for (PlannedColumn input : planner.inputs()) {
      Categories categories = input.categories();
      if (categories.equals(Categories.UNKNOWN)) {
        categories = new Categories(planner.newSlot(), 0);
        planner.add(new CountCategories(input.slot(), categories.slot()));
      }
      int output = planner.output(counts.size(), SQLDataTypes.VectorType(), Categories.UNKNOWN);
      planner.add(new Encode(input.slot(), categories, stage.getDropLast(), keeps, output));
      counts.add(categories);
    }
    return (fitted, spark) -> {
      int[] sizes = counts.stream().mapToInt(categories -> categories.count(fitted)).toArray();
      if (Arrays.stream(sizes).anyMatch(size -> size < (stage.getDropLast() && !keeps ? 2 : 1))) {
        throw new BadInputException("a OneHotEncoder has a column with too few categories");
      }
      if (counts.stream().anyMatch(categories -> hasEmptyName(categories, fitted))) {
        throw new BadInputException("a OneHotEncoder has a category whose name is empty");
      }
      return new OneHotEncoderModel(stage.uid(), sizes);
    };
  }

  public static ColumnFunction function(OneHotEncoderModel model, int column) {
    return new OneHot(
        model.categorySizes()[column],
        model.getDropLast(),
        model.getHandleInvalid().equals("keep"));
  }

  @Override
  public @Nullable Object apply(@Nullable Object value) {
    int index = value == null ? -1 : index((Double) value);
    if (index < 0) {
      return null;
    }
    AtomicReferenceArray<@Nullable InternalRow> cached = vectors;
    if (cached == null) {
      cached = new AtomicReferenceArray<>(Math.min(categories, MAX_CACHED) + 1);
      vectors = cached;
    }
    InternalRow vector = index < cached.length() ? cached.get(index) : null;
    if (vector == null) {
      vector = encode(index, Scratch.get().output()).toStruct();
      if (index < cached.length()) {
        cached.set(index, vector);
      }
    }
    return vector;
  }

  @Override
  public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
    int input = inputs[0];
    VectorBuffer vector = row.vector(output);
    return () -> {
      int index = index(row.numbers[input]);
      if (RowValues.isNull(row.numbers[input])) {
        vector.isNull = true;
      } else if (index < 0) {
        throw new BadInputException("a OneHotEncoder meets an unseen value");
      } else {
        encode(index, vector);
      }
      return true;
    };
  }

  private static boolean hasEmptyName(Categories categories, Fitted[] fitted) {
    return categories.slot() != Step.NO_SLOT
        && ArrayUtils.contains(fitted[categories.slot()].labels(), "");
  }

  /** Negative for an error. */
  private int index(double category) {
    return category >= 0 && category < categories ? (int) category : keeps ? categories : -1;
  }

  private VectorBuffer encode(int index, VectorBuffer vector) {
    vector.shape(Math.max(0, size), index < size ? 1 : 0, false);
    vector.indices[0] = index;
    vector.values[0] = 1;
    return vector;
  }

  private record Encode(
      int input, Categories categories, boolean dropsLast, boolean keeps, int output)
      implements Step.Mapping {
    @Override
    public int[] inputs() {
      return new int[] {input, categories.slot()};
    }

    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      return new OneHot(categories.count(fitted), dropsLast, keeps).bind(row, inputs(), output);
    }
  }

  private record CountCategories(int input, int output) implements Step.Fitting {
    @Override
    public int[] inputs() {
      return new int[] {input};
    }

    @Override
    public Reduction start(RowValues row) {
      int[] largest = {0};
      return new Reduction() {
        @Override
        public boolean apply() throws BadInputException {
          double value = row.numbers[input];
          if (value < 0 || value != Math.rint(value) || value >= DataSummary.MAX_COEFFICIENTS) {
            throw new BadInputException("a OneHotEncoder meets " + value + " for an index");
          }
          largest[0] = Math.max(largest[0], (int) value);
          return true;
        }

        @Override
        public Optional<Fitted> merge(Communicator communicator) {
          communicator.allReduce(largest, Op.MAX);
          return Optional.of(Fitted.ofSize(largest[0] + 1));
        }
      };
    }
  }
}
