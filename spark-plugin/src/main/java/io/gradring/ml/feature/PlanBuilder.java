package io.gradring.ml.feature;

import io.gradring.ml.feature.column.Categories;
import io.gradring.ml.feature.column.Encoding;
import io.gradring.ml.feature.column.FeaturePlan;
import io.gradring.ml.feature.column.Fitted;
import io.gradring.ml.feature.column.Step;
import io.gradring.ml.feature.stage.Assembly;
import io.gradring.ml.feature.stage.Buckets;
import io.gradring.ml.feature.stage.Imputation;
import io.gradring.ml.feature.stage.Indexing;
import io.gradring.ml.feature.stage.OneHot;
import io.gradring.ml.feature.stage.PlannedColumn;
import io.gradring.ml.feature.stage.Scaling;
import io.gradring.ml.feature.stage.StagePlanner;
import io.gradring.ml.param.CommonParams;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.InputSpec;
import io.gradring.ml.rows.input.RowGroups;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.Bucketizer;
import org.apache.spark.ml.feature.Imputer;
import org.apache.spark.ml.feature.IndexToString;
import org.apache.spark.ml.feature.MaxAbsScaler;
import org.apache.spark.ml.feature.MinMaxScaler;
import org.apache.spark.ml.feature.OneHotEncoder;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Plans one stage after another, for as long as the ranks can do exactly what MLlib would. */
public final class PlanBuilder {
  private record Planned(PipelineStage stage, StagePlanner.ModelMaker maker) {}

  /** Spark reads these in a name as a path or a pattern. */
  private static final String SPECIAL = ".`*";

  private final RawTable table;
  private final Map<String, StructField> fields = new LinkedHashMap<>();
  private final Map<String, PlannedColumn> derived = new HashMap<>();

  /** How many columns have each name, as Spark ignores letter case. */
  private final Map<String, Integer> spellings = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

  private final List<Step> steps = new ArrayList<>();
  private final List<Planned> stages = new ArrayList<>();

  public PlanBuilder(RawTable table) {
    this.table = table;
    for (StructField field : table.schema().fields()) {
      fields.put(field.name(), field);
      spellings.merge(field.name(), 1, Integer::sum);
    }
  }

  /** Plans the stages up to the first that MLlib must fit, and returns how many those are. */
  public int addAll(List<PipelineStage> more) {
    int added = 0;
    while (added < more.size() && add(more.get(added))) {
      added++;
    }
    return added;
  }

  private boolean add(PipelineStage stage) {
    Function<StagePlanner, StagePlanner.ModelMaker> plan = planOf(stage);
    if (plan == null) {
      return false;
    }
    stage.transformSchema(schema());
    CommonParams params = new CommonParams(stage);
    List<PlannedColumn> inputs =
        params.inputs().stream().flatMap(name -> column(name).stream()).toList();
    List<String> outputs = params.outputs();
    Set<String> distinct = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
    if (inputs.isEmpty()
        || inputs.size() < params.inputs().size()
        || !outputs.stream().allMatch(name -> distinct.add(name) && canWrite(stage, name))
        || (stage instanceof VectorAssembler assembler
            && Assembly.function(assembler).keeps()
            && inputs.stream().anyMatch(input -> input.isVector() && !input.sized()))) {
      return false;
    }
    stages.add(new Planned(stage, plan.apply(new Planner(inputs, outputs))));
    return true;
  }

  public FeaturePlan plan() {
    return new FeaturePlan(List.copyOf(steps));
  }

  /** The columns after the stages. Only the raw ones have metadata. */
  public StructType schema() {
    return new StructType(fields.values().toArray(StructField[]::new));
  }

  /** Empty if the ranks cannot give a fit all its columns. */
  public Optional<Encoding> encoding(InputSpec input) {
    Optional<PlannedColumn> features = column(input.features()).filter(PlannedColumn::isVector);
    List<Integer> numbers = new ArrayList<>();
    RowGroups groups = input.groups();
    String flag = groups.setsRowsAside() ? groups.column() : null;
    for (String name :
        Arrays.asList(input.label(), input.weight(), input.offset(), groups.scoreWeight(), flag)) {
      Optional<Integer> slot =
          name == null ? Optional.of(Step.NO_SLOT) : column(name).map(PlannedColumn::slot);
      if (slot.isEmpty()) {
        return Optional.empty();
      }
      numbers.add(slot.get());
    }
    Categories classes =
        Optional.ofNullable(input.label())
            .map(derived::get)
            .map(PlannedColumn::categories)
            .orElse(Categories.UNKNOWN);
    return features.map(column -> new Encoding(plan(), column.slot(), numbers, classes));
  }

  /** The stages' models, as their {@code fit} would return them. */
  @SuppressWarnings({"unchecked", "rawtypes"}) // Each model is its estimator's.
  public List<Transformer> models(Fitted[] fitted, SparkSession spark) throws BadInputException {
    List<Transformer> models = new ArrayList<>();
    for (Planned planned : stages) {
      Transformer model = planned.maker.model(fitted, spark);
      if (planned.stage instanceof Estimator estimator) {
        planned.stage.copyValues(((Model) model).setParent(estimator), ParamMap.empty());
      }
      models.add(model);
    }
    return models;
  }

  /** Null for any other class. A subclass may fit in a way of its own. */
  private static @Nullable Function<StagePlanner, StagePlanner.ModelMaker> planOf(
      PipelineStage stage) {
    if (!FusedTransform.isMllibs(stage)) {
      return null;
    } else if (stage instanceof StringIndexer indexer) {
      return planner -> Indexing.plan(indexer, planner);
    } else if (stage instanceof OneHotEncoder encoder) {
      return planner -> OneHot.plan(encoder, planner);
    } else if (stage instanceof VectorAssembler assembler) {
      return planner -> Assembly.plan(assembler, planner);
    } else if (stage instanceof Imputer imputer) {
      return planner -> Imputation.plan(imputer, planner);
    } else if (stage instanceof StandardScaler scaler) {
      return planner -> Scaling.plan(scaler, planner);
    } else if (stage instanceof MinMaxScaler scaler) {
      return planner -> Scaling.plan(scaler, planner);
    } else if (stage instanceof MaxAbsScaler scaler) {
      return planner -> Scaling.plan(scaler, planner);
    } else if (stage instanceof Bucketizer bucketizer) {
      return planner -> Buckets.plan(bucketizer, planner);
    } else if (stage instanceof IndexToString names) {
      // The ranks never compute its text, so a stage that reads that begins another run.
      return planner -> {
        planner.output(0, DataTypes.StringType, Categories.UNKNOWN);
        return (fitted, spark) -> names;
      };
    }
    return null;
  }

  private Optional<PlannedColumn> column(String name) {
    StructField field = fields.get(name);
    if (field == null || spellings.getOrDefault(name, 0) > 1 || !isPlain(name)) {
      return Optional.empty();
    }
    PlannedColumn made = derived.get(name);
    return made == null
        ? Optional.of(table.column(field))
        : Optional.of(made).filter(column -> !column.type().equals(DataTypes.StringType));
  }

  /** Only an {@code Imputer} may replace a column. */
  private boolean canWrite(PipelineStage stage, String name) {
    return spellings.containsKey(name)
        ? stage instanceof Imputer && column(name).isPresent()
        : isPlain(name);
  }

  private static boolean isPlain(String name) {
    return !name.isEmpty() && StringUtils.containsNone(name, SPECIAL);
  }

  private final class Planner implements StagePlanner {
    private final List<PlannedColumn> inputs;
    private final List<String> outputs;

    Planner(List<PlannedColumn> inputs, List<String> outputs) {
      this.inputs = inputs;
      this.outputs = outputs;
    }

    @Override
    public List<PlannedColumn> inputs() {
      return inputs;
    }

    @Override
    public int newSlot() {
      return table.newSlot();
    }

    @Override
    public void add(Step step) {
      steps.add(step);
    }

    @Override
    public int output(int position, DataType type, Categories categories) {
      String name = outputs.get(position);
      PlannedColumn column = new PlannedColumn(type, newSlot(), Step.NO_SLOT, categories, true);
      derived.put(name, column);
      fields.put(name, DataTypes.createStructField(name, type, true));
      spellings.put(name, 1);
      return column.slot();
    }
  }
}
