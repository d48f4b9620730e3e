package io.gradring.ml;

import static io.gradring.ml.param.ParamFactory.choice;
import static io.gradring.ml.param.ParamFactory.count;
import static io.gradring.ml.param.ParamFactory.text;
import static io.gradring.ml.param.ParamFactory.withDefault;

import io.gradring.ml.param.EarlyUid;
import io.gradring.ml.param.ParamFactory;
import io.gradring.ml.param.SharedParams;
import io.gradring.ml.param.SolverParams;
import io.gradring.ml.run.Fit;
import io.gradring.ml.run.FitPlan;
import io.gradring.ml.run.SharedFits;
import io.gradring.ml.run.Trainable;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.classification.MultilayerPerceptronClassificationModel;
import org.apache.spark.ml.classification.ProbabilisticClassifier;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.IntArrayParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.LongParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWritable;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.sql.Dataset;
import scala.Function1;
import scala.Option;

/**
 * MLlib's multilayer perceptron, trained in one barrier stage. Beside MLlib's solvers it has {@code
 * adam} and {@code sgd}, which work on mini-batches and take {@code maxIter} as the epochs.
 */
public final class MultilayerPerceptronClassifier
    extends ProbabilisticClassifier<
        Vector, MultilayerPerceptronClassifier, MultilayerPerceptronClassificationModel>
    implements SharedParams,
        DefaultParamsWritable,
        SolverParams,
        Trainable<MultilayerPerceptronClassificationModel> {
  private static final long serialVersionUID = 1;

  /** The default seed comes from this name. */
  private static final String MLLIB_CLASS =
      "org.apache.spark.ml.classification.MultilayerPerceptronClassifier";

  private static final double MLLIB_STEP = 0.03;
  private static final Map<String, Double> MINI_BATCH_STEPS = Map.of("adam", 0.008, "sgd", 0.5);

  private final String uid;

  private final IntArrayParam layers;
  private final Param<Vector> initialWeights;
  private final Param<String> solver;
  private final DoubleParam stepSize;
  private final IntParam blockSize;
  private final LongParam seed;
  private final IntParam batchSize;
  private final Param<String> compression;
  private final Param<String> reduce;
  private final Param<String> validationIndicatorCol;
  private final IntParam patience;

  public MultilayerPerceptronClassifier() {
    this(Identifiable.randomUID("mlpc"));
  }

  public MultilayerPerceptronClassifier(String uid) {
    this(EarlyUid.announce(uid));
  }

  private MultilayerPerceptronClassifier(EarlyUid early) {
    this.uid = early.value;
    SharedParams.setDefaults(this, "float32");
    SolverParams.setDefaults(this);
    layers =
        new IntArrayParam(
            this,
            "layers",
            "every width, from the input's to the number of classes",
            (Function1<int[], Object> & Serializable)
                widths -> widths.length > 1 && Arrays.stream(widths).allMatch(width -> width > 0));
    initialWeights =
        ParamFactory.of(this, "initialWeights", "the weights to start from", Vector.class);
    solver =
        choice(
            this,
            "solver",
            "l-bfgs or gd over all rows, or adam or sgd over mini-batches",
            "l-bfgs",
            "gd",
            "adam",
            "sgd");
    String step = "gd's step, or the first learning rate: if unset, 0.008 for adam and 0.5 for sgd";
    stepSize =
        withDefault(
            this, new DoubleParam(this, "stepSize", step, ParamValidators.gt(0)), MLLIB_STEP);
    blockSize = count(this, "blockSize", 128, "the rows in a stack, for l-bfgs and gd");
    seed = new LongParam(this, "seed", "for the first weights and the order of examples");
    setDefault(seed, (long) MLLIB_CLASS.hashCode());
    batchSize = count(this, "batchSize", 1024, "the examples in a mini-batch, over all workers");
    String kinds = "none, float16, bfloat16, topk:FRACTION, threshold:MAGNITUDE or partial:GROUPS";
    compression =
        withDefault(this, text(this, "compression", "for mini-batches: " + kinds), "none");
    reduce = choice(this, "reduce", "average or adasum, for mini-batches", "average", "adasum");
    validationIndicatorCol =
        text(
            this,
            "validationIndicatorCol",
            "a boolean column, whose true rows are not trained on but decide when to stop");
    patience =
        count(
            this,
            "patience",
            10,
            "the iterations or epochs with no lower validation loss that end the fit");
  }

  public static MultilayerPerceptronClassifier load(String path) {
    return new DefaultParamsReader<MultilayerPerceptronClassifier>().load(path);
  }

  @Override
  public MultilayerPerceptronClassifier copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  /** Pipelines load their stages through this. */
  public static MLReader<MultilayerPerceptronClassifier> read() {
    return new DefaultParamsReader<>();
  }

  @Override
  public String uid() {
    return EarlyUid.or(uid);
  }

  @Override
  public MultilayerPerceptronClassificationModel train(Dataset<?> dataset) {
    return SharedFits.train(this, dataset);
  }

  /** Fits all maps in one run. */
  @Override
  public scala.collection.immutable.Seq<MultilayerPerceptronClassificationModel> fit(
      Dataset<?> dataset, scala.collection.immutable.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  /** The same, under the signature of Scala 2.12. */
  public scala.collection.Seq<MultilayerPerceptronClassificationModel> fit(
      Dataset<?> dataset, scala.collection.Seq<ParamMap> paramMaps) {
    return SharedFits.fit(this, dataset, paramMaps);
  }

  @Override
  public FitPlan<?, MultilayerPerceptronClassificationModel> plan(Fit fit) {
    return new PerceptronFit(this, fit).plan();
  }

  @Override
  public Optional<Estimator<MultilayerPerceptronClassificationModel>> mllibTwin() {
    return Optional.of(
        new org.apache.spark.ml.classification.MultilayerPerceptronClassifier(uid()));
  }

  /** MLlib's classes know only their own solvers, and must load where there is no Gradring. */
  @Override
  public <T extends Params> T copyValues(T to, ParamMap extra) {
    if (to instanceof MultilayerPerceptronClassifier || !usesMiniBatches()) {
      return super.copyValues(to, extra);
    }
    MultilayerPerceptronClassifier nearest = copy(extra);
    return nearest
        .setStepSize(nearest.getStepSize())
        .setSolver(nearest.usesMiniBatches() ? "gd" : nearest.getSolver())
        .copyValues(to, ParamMap.empty());
  }

  /** The default of {@code stepSize} follows the solver. Spark reads every default through this. */
  @Override
  public ParamMap defaultParamMap() {
    ParamMap defaults = super.defaultParamMap();
    // The constructor comes here too, and isSet would make Spark list its parameters too early.
    if (stepSize != null) {
      Option<String> chosen = paramMap().get(solver);
      double step =
          chosen.isEmpty() ? MLLIB_STEP : MINI_BATCH_STEPS.getOrDefault(chosen.get(), MLLIB_STEP);
      if (!defaults.get(stepSize).contains(step)) {
        defaults.put(stepSize, step);
      }
    }
    return defaults;
  }

  /** Empty if it is not set. */
  String column(Param<String> parameter) {
    return isSet(parameter) ? getOrDefault(parameter) : "";
  }

  boolean usesMiniBatches() {
    return MINI_BATCH_STEPS.containsKey(getSolver());
  }

  public IntArrayParam layers() {
    return layers;
  }

  public int[] getLayers() {
    return getOrDefault(layers);
  }

  /** Every width, from the input's to the number of classes. */
  public MultilayerPerceptronClassifier setLayers(int[] value) {
    return (MultilayerPerceptronClassifier) set(layers, value);
  }

  public Param<String> solver() {
    return solver;
  }

  public String getSolver() {
    return getOrDefault(solver);
  }

  /** {@code l-bfgs}, the default, {@code gd}, {@code adam} or {@code sgd}. */
  public MultilayerPerceptronClassifier setSolver(String value) {
    return (MultilayerPerceptronClassifier) set(solver, value);
  }

  public MultilayerPerceptronClassifier setMaxIter(int value) {
    return (MultilayerPerceptronClassifier) set(maxIter(), value);
  }

  public MultilayerPerceptronClassifier setTol(double value) {
    return (MultilayerPerceptronClassifier) set(tol(), value);
  }

  public DoubleParam stepSize() {
    return stepSize;
  }

  public double getStepSize() {
    return (Double) getOrDefault(stepSize);
  }

  /** For mini-batches, the first learning rate, which falls to zero along half a cosine. */
  public MultilayerPerceptronClassifier setStepSize(double value) {
    return (MultilayerPerceptronClassifier) set(stepSize, value);
  }

  public IntParam blockSize() {
    return blockSize;
  }

  public int getBlockSize() {
    return (Integer) getOrDefault(blockSize);
  }

  public MultilayerPerceptronClassifier setBlockSize(int value) {
    return (MultilayerPerceptronClassifier) set(blockSize, value);
  }

  public LongParam seed() {
    return seed;
  }

  public long getSeed() {
    return (Long) getOrDefault(seed);
  }

  public MultilayerPerceptronClassifier setSeed(long value) {
    return (MultilayerPerceptronClassifier) set(seed, value);
  }

  public Param<Vector> initialWeights() {
    return initialWeights;
  }

  public Vector getInitialWeights() {
    return getOrDefault(initialWeights);
  }

  public MultilayerPerceptronClassifier setInitialWeights(Vector value) {
    return (MultilayerPerceptronClassifier) set(initialWeights, value);
  }

  public IntParam batchSize() {
    return batchSize;
  }

  public int getBatchSize() {
    return (Integer) getOrDefault(batchSize);
  }

  /** The examples in a mini-batch, over all workers; 1,024 by default. */
  public MultilayerPerceptronClassifier setBatchSize(int value) {
    return (MultilayerPerceptronClassifier) set(batchSize, value);
  }

  public Param<String> compression() {
    return compression;
  }

  public String getCompression() {
    return getOrDefault(compression);
  }

  /** For mini-batches, as {@link io.gradring.gradient.Compression#parse} reads it. */
  public MultilayerPerceptronClassifier setCompression(String value) {
    return (MultilayerPerceptronClassifier) set(compression, value);
  }

  public Param<String> reduce() {
    return reduce;
  }

  public String getReduce() {
    return getOrDefault(reduce);
  }

  /** For mini-batches: {@code average}, the default, or {@code adasum}. */
  public MultilayerPerceptronClassifier setReduce(String value) {
    return (MultilayerPerceptronClassifier) set(reduce, value);
  }

  /** If it is unset or empty, every row weighs 1. */
  public MultilayerPerceptronClassifier setWeightCol(String value) {
    return (MultilayerPerceptronClassifier) set(weightCol(), value);
  }

  /** Adds half of this times the squares of the weights, without the biases, to the mean loss. */
  public MultilayerPerceptronClassifier setRegParam(double value) {
    return (MultilayerPerceptronClassifier) set(regParam(), value);
  }

  public Param<String> validationIndicatorCol() {
    return validationIndicatorCol;
  }

  public String getValidationIndicatorCol() {
    return getOrDefault(validationIndicatorCol);
  }

  /**
   * Rows where this boolean column is true are not trained on. The model gets the weights that had
   * the lowest loss on them.
   */
  public MultilayerPerceptronClassifier setValidationIndicatorCol(String value) {
    return (MultilayerPerceptronClassifier) set(validationIndicatorCol, value);
  }

  public IntParam patience() {
    return patience;
  }

  public int getPatience() {
    return (Integer) getOrDefault(patience);
  }

  /** The iterations or epochs with no lower validation loss that end the fit; 10 by default. */
  public MultilayerPerceptronClassifier setPatience(int value) {
    return (MultilayerPerceptronClassifier) set(patience, value);
  }

  @Override
  public Param<String> precision() {
    return ParamFactory.oneOf(
        this,
        "precision",
        "of the products of mini-batches: float32, or tf32 where a GPU has it",
        "float32",
        "tf32");
  }

  /**
   * For mini-batches: {@code float32}, the default, or {@code tf32}, which lets a GPU round the
   * inputs of products.
   */
  @Override
  public MultilayerPerceptronClassifier setPrecision(String value) {
    return (MultilayerPerceptronClassifier) SharedParams.super.setPrecision(value);
  }

  @Override
  public MultilayerPerceptronClassifier setNumWorkers(int value) {
    return (MultilayerPerceptronClassifier) Trainable.super.setNumWorkers(value);
  }

  @Override
  public MultilayerPerceptronClassifier setCheckpointDir(String value) {
    return (MultilayerPerceptronClassifier) Trainable.super.setCheckpointDir(value);
  }

  @Override
  public MultilayerPerceptronClassifier setCheckpointInterval(int value) {
    return (MultilayerPerceptronClassifier) SharedParams.super.setCheckpointInterval(value);
  }
}
