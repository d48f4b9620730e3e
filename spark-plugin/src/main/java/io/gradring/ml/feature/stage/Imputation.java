package io.gradring.ml.feature.stage;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.backend.host.loops.Reduction;
import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Dictionary;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.RowValues;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.param.CommonParams;
import io.gradring.ml.rows.input.BadInputException;
import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.IntStream;
import org.apache.commons.lang3.reflect.ConstructorUtils;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.ImputerModel;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** MLlib's {@code Imputer}. */
public final class Imputation {
  /** A statistic of the numbers that are not missing. */
  interface Statistic {
    void add(double number) throws BadInputException;

    /** Empty if it needs another pass, and NaN if there are no numbers. A collective call. */
    OptionalDouble merge(Communicator communicator) throws BadInputException;
  }

  private Imputation() {}

  public static StagePlanner.ModelMaker plan(Imputer stage, StagePlanner planner) {
    List<PlannedColumn> inputs = planner.inputs();
    int[] surrogates = IntStream.generate(planner::newSlot).limit(inputs.size()).toArray();
    double missing = stage.getMissingValue();
    for (int i = 0; i < inputs.size(); i++) {
      PlannedColumn input = inputs.get(i);
      planner.add(new FindSurrogate(input.slot(), missing, stage.getStrategy(), surrogates[i]));
      int output = planner.output(i, input.type(), Categories.UNKNOWN);
      planner.add(new Fill(input.slot(), missing, input.type(), surrogates[i], output));
    }
    return (fitted, spark) ->
        model(
            stage,
            Arrays.stream(surrogates).mapToDouble(slot -> fitted[slot].numbers()[0][0]).toArray(),
            spark);
  }

  private static ImputerModel model(Imputer stage, double[] surrogates, SparkSession spark) {
    List<String> names = new CommonParams(stage).inputs();
    // Spark 4.1 took arrays in the place of the DataFrame.
    Constructor<ImputerModel> ofArrays =
        ConstructorUtils.getAccessibleConstructor(
            ImputerModel.class, String.class, String[].class, double[].class);
    if (ofArrays != null) {
      try {
        return ofArrays.newInstance(stage.uid(), names.toArray(String[]::new), surrogates);
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("Cannot make a " + ImputerModel.class.getName(), e);
      }
    }
    StructType schema =
        DataTypes.createStructType(
            names.stream()
                .map(name -> DataTypes.createStructField(name, DataTypes.DoubleType, false))
                .toList());
    Row values = RowFactory.create(Arrays.stream(surrogates).boxed().toArray());
    return new ImputerModel(stage.uid(), spark.createDataFrame(List.of(values), schema));
  }

  private record Fill(int input, double missing, DataType type, int surrogate, int output)
      implements Step.Mapping {
    @Override
    public int[] inputs() {
      return new int[] {input, surrogate};
    }

    @Override
    public RowOperation bind(RowValues row, Fitted[] fitted) {
      return new Filling(missing, Casts.through(type, fitted[surrogate].numbers()[0][0]))
          .bind(row, inputs(), output);
    }
  }

  /** The model's function of a column of doubles. */
  public record Filling(double missing, double surrogate) implements ColumnFunction {
    @Override
    public Object apply(@Nullable Object value) {
      return value == null || isMissing((Double) value) ? surrogate : value;
    }

    @Override
    public Step.RowOperation bind(RowValues row, int[] inputs, int output) {
      double[] numbers = row.numbers;
      int input = inputs[0];
      return () -> {
        numbers[output] = isMissing(numbers[input]) ? surrogate : numbers[input];
        return true;
      };
    }

    private boolean isMissing(double value) {
      return Double.isNaN(value)
          ? Double.isNaN(missing) || RowValues.isNull(value)
          : value == missing;
    }
  }

  private record FindSurrogate(int input, double missing, String strategy, int output)
      implements Step.Fitting {
    @Override
    public int[] inputs() {
      return new int[] {input};
    }

    @Override
    public Reduction start(RowValues row) {
      Statistic statistic =
          switch (strategy) {
            case "mean" -> new Mean();
            case "median" -> new Median();
            default -> new Mode(row.newDictionary());
          };
      return new Reduction() {
        @Override
        public boolean apply() throws BadInputException {
          double value = row.numbers[input];
          if (!Double.isNaN(value) && value != missing) {
            // The two zeros are one value.
            statistic.add(value + 0.0);
          }
          return true;
        }

        @Override
        public Optional<Fitted> merge(Communicator communicator) throws BadInputException {
          OptionalDouble found = statistic.merge(communicator);
          if (found.isPresent() && Double.isNaN(found.getAsDouble())) {
            throw new BadInputException("an Imputer finds no surrogate for a column");
          }
          return found.stream().mapToObj(value -> Fitted.ofNumbers(new double[] {value})).findAny();
        }
      };
    }
  }

  private static final class Mean implements Statistic {
    private final double[] sumAndCount = new double[2];

    @Override
    public void add(double number) {
      sumAndCount[0] += number;
      sumAndCount[1]++;
    }

    @Override
    public OptionalDouble merge(Communicator communicator) {
      communicator.allReduce(sumAndCount, Op.SUM);
      return OptionalDouble.of(sumAndCount[0] / sumAndCount[1]);
    }
  }

  /** The smallest of the most frequent numbers. */
  private static final class Mode implements Statistic {
    private final Dictionary<Double> numbers;
    private final Counts<Double> counts;

    Mode(Dictionary<Double> numbers) {
      this.numbers = numbers;
      this.counts = new Counts<>(numbers);
    }

    @Override
    public void add(double number) throws BadInputException {
      counts.add(numbers.code(number), 1);
    }

    @Override
    public OptionalDouble merge(Communicator communicator) throws BadInputException {
      return OptionalDouble.of(
          counts.merge(communicator).stream()
              .min(
                  Map.Entry.<Double, Long>comparingByValue()
                      .reversed()
                      .thenComparing(Map.Entry.comparingByKey()))
              .map(Map.Entry::getKey)
              .orElse(Double.NaN));
    }
  }
}
