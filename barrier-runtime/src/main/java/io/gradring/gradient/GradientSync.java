package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.CallScheduler;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.buffer.GradientBuffers;
import io.gradring.gradient.buffer.ParameterLayout;
import io.gradring.gradient.checkpoint.SavedState;
import io.gradring.gradient.sync.BackwardPass;
import io.gradring.gradient.sync.StepResult;
import io.gradring.gradient.sync.StepRunner;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reduces a model's gradients while its backward pass goes on, and can also move its weights.
 *
 * <pre>{@code
 * GradientSync sync = GradientSync.on(comm)
 *     .parameter("hidden", 784 * 128)
 *     .parameter("output", 128 * 10)
 *     .optimizer(Optimizer.adam(0.001))
 *     .build();
 * sync.broadcast(0);
 * for (Batch batch : batches) {
 *   sync.begin(batch.size());
 *   ... // write sync.gradient("output"), the mean over the batch
 *   sync.ready("output");
 *   ... // write sync.gradient("hidden")
 *   sync.ready("hidden");
 *   sync.end();
 * }
 * sync.finish();
 * }</pre>
 *
 * <p>One thread uses it at a time. Between a pass's first {@code ready} and its {@code end} the
 * communicator refuses other calls, because ranks start their buckets at different moments.
 */
public final class GradientSync implements AutoCloseable {
  private final SyncOptions options;
  private final GradientBuffers buffers;
  private final ParameterLayout layout;
  private final CallScheduler scheduler;
  private final StepRunner runner;
  private @Nullable BackwardPass pass;
  private boolean closed;

  private GradientSync(InternalCommunicator communicator, SyncOptions options) {
    this.options = options;
    this.layout =
        new ParameterLayout(options.parameters(), options.bucketBytes() / options.type().bytes());
    this.buffers = new GradientBuffers(communicator, layout, options.type());
    this.scheduler = communicator.scheduler();
    this.runner = options.newStepRunner(buffers);
  }

  /** Takes the worker's own communicator, or one from its {@code split}, and refuses a wrapper. */
  public static Builder on(Communicator communicator) {
    return new Builder(InternalCommunicator.require(communicator, "GradientSync"));
  }

  /**
   * Where a pass writes a parameter's gradient, as the mean over its examples. After a step it
   * holds the reduced gradient, unless each rank runs the optimizer on its own.
   */
  public Tensor gradient(String name) {
    return layout.slice(buffers.gradients, layout.indexOf(name));
  }

  /** All gradients, end to end in the order of their declaration. */
  public Tensor gradients() {
    return buffers.gradients.slice(0, layout.count());
  }

  /** A parameter's weights, which start as zeros. */
  public Tensor weights(String name) {
    return layout.slice(buffers.weights(), layout.indexOf(name));
  }

  /** All weights, end to end in the order of their declaration. */
  public Tensor weights() {
    return buffers.weights().slice(0, layout.count());
  }

  /** The steps so far, with those that were skipped or restored from a checkpoint. */
  public long steps() {
    return runner.steps();
  }

  /** Whether steps move {@link #weights()}, rather than leave the gradients to the caller. */
  public boolean hasOptimizer() {
    return options.optimizer() != null;
  }

  /** Gives every rank the weights of {@code root}. This is a collective call. */
  public void broadcast(int root) {
    checkNoPass("broadcast");
    buffers.communicator.broadcast(buffers.weights(), root);
  }

  /**
   * Begins a pass, which counts by its examples. Give every pass 1 for a plain average. The
   * gradients of a pass of 0 are not read.
   */
  public void begin(long examples) {
    begin(examples, OptionalLong.empty());
  }

  /**
   * As {@link #begin(long)}, for a step whose examples, over all ranks and passes, are known
   * beforehand. That spares the ranks a call that waits. All must use this form for the step, so
   * one that is out of data goes on with passes of 0. A wrong number fails the run at {@link
   * #finish} or at the next checkpoint.
   */
  public void begin(long examples, long stepExamples) {
    if (examples > stepExamples) {
      throw new IllegalArgumentException(
          "Cannot begin a pass of " + examples + " examples in a step of " + stepExamples);
    }
    begin(examples, OptionalLong.of(stepExamples));
  }

  private void begin(long examples, OptionalLong stepExamples) {
    checkNoPass("begin a pass");
    if (examples < 0) {
      throw new IllegalArgumentException("Cannot begin a pass of " + examples + " examples");
    }
    pass = new BackwardPass(layout, examples, stepExamples);
  }

  /**
   * Says that a gradient is written, or that its writing is queued on the communicator's stream.
   * Leave it alone until {@link #end}. Ranks may name their gradients in different orders.
   */
  public void ready(String name) {
    BackwardPass open = openPass("mark a gradient ready");
    mark(open, unmarked(open, name));
    runner.startReadyBuckets(open);
  }

  /** Marks all the remaining gradients ready, for a backward pass that yields them at once. */
  public void readyAll() {
    BackwardPass open = openPass("mark gradients ready");
    open.missing().forEach(name -> mark(open, layout.indexOf(name)));
  }

  /** Marks a parameter that had no part in this pass: its gradient is zero. */
  public void unused(String name) {
    BackwardPass open = openPass("mark a gradient unused");
    buffers.kernels.fill(layout.slice(buffers.gradients, unmarked(open, name)), 0);
    ready(name);
  }

  /** Ends the pass and, if it is a step's last, the step. Every gradient must have been marked. */
  public Step end() {
    endOnStream();
    return lastStep();
  }

  /**
   * As {@link #end}, but under NCCL the rest of the step is only queued on the communicator's
   * stream, and the GPU decides whether to clip it or skip it. After {@link #begin(long, long)}, a
   * step then waits for nothing, unless it uses Adasum, a threshold or a partial update.
   */
  public void endOnStream() {
    BackwardPass open = openPass("end a pass");
    List<String> missing = open.missing();
    if (!missing.isEmpty()) {
      throw refusal(
          "end the pass",
          "neither ready nor unused was called for " + ParameterLayout.abridged(missing));
    }
    try {
      runner.end(open);
    } finally {
      pass = null;
      scheduler.release();
    }
  }

  /** How the last pass ended. This is a local call, which waits for the step. */
  public Step lastStep() {
    checkNoPass("read the last step");
    if (!runner.isBetweenSteps()) {
      return new Step(Step.Outcome.ACCUMULATED, 0, 0);
    }
    return runner
        .lastStep()
        .map(GradientSync::toStep)
        .orElseThrow(() -> refusal("read the last step", "no pass has ended"));
  }

  /**
   * How many steps were skipped for a gradient that was not finite, since this was built or
   * restored. This is a local call, which waits for the steps so far.
   */
  public long nonFiniteSteps() {
    checkNoPass("count the skipped steps");
    return runner.nonFiniteSteps();
  }

  /**
   * Says that this rank is out of data, and returns when all are. Meanwhile it takes part in the
   * others' steps, so all end with the same weights. Passes that were accumulated make a last step.
   * Training may go on afterwards, so this also ends an epoch.
   */
  public void finish() {
    finish(step -> {});
  }

  /**
   * As {@link #finish()}, for a loop that has work after each step, such as an optimizer of its own
   * or a collective.
   */
  public void finish(Consumer<Step> afterStep) {
    checkNoPass("finish");
    for (Optional<StepResult> step = runner.stepWithoutData();
        step.isPresent();
        step = runner.stepWithoutData()) {
      afterStep.accept(toStep(step.get()));
    }
  }

  /**
   * Frees the gradients, the weights and the rest. The run does so too, when its worker returns.
   */
  @Override
  public void close() {
    closed = true;
    runner.close();
  }

  SavedState savedState() {
    SavedState state =
        runner.savedState(
            () -> {
              checkNoPass("save a checkpoint");
              if (!runner.isBetweenSteps()) {
                throw refusal(
                    "save a checkpoint", "the step has accumulated only some of its passes");
              }
            });
    state.description.putAll(options.description());
    return state;
  }

  private static Step toStep(StepResult result) {
    return new Step(
        result.applied() ? Step.Outcome.APPLIED : Step.Outcome.SKIPPED,
        result.examples(),
        result.norm());
  }

  private int unmarked(BackwardPass open, String name) {
    int parameter = layout.indexOf(name);
    if (open.isReady(parameter)) {
      throw refusal(
          "mark " + name + " again",
          "it may be on its way already. To accumulate, end the pass and set passesPerStep");
    }
    return parameter;
  }

  private void mark(BackwardPass open, int parameter) {
    if (open.isUntouched()) {
      scheduler.reserve("a GradientSync is between ready and end. Make the call before or after");
    }
    open.mark(parameter);
  }

  private BackwardPass openPass(String action) {
    checkOpen(action);
    if (pass == null) {
      throw refusal(action, "no pass has begun");
    }
    return pass;
  }

  private void checkNoPass(String action) {
    checkOpen(action);
    if (pass != null) {
      throw refusal(action, "a pass has begun and not ended");
    }
  }

  private void checkOpen(String action) {
    if (closed) {
      throw refusal(action, "the GradientSync is closed");
    }
  }

  private IllegalStateException refusal(String action, String reason) {
    return new IllegalStateException(
        "Cannot " + action + " on rank " + buffers.communicator.rank() + ": " + reason);
  }

  /** Every rank must make the same choices. */
  public static final class Builder {
    private final InternalCommunicator communicator;
    private final Map<String, Long> parameters = new LinkedHashMap<>();
    private DataType type = DataType.FLOAT32;
    private Op op = Op.AVERAGE;
    private Compression compression = Compression.none();
    private @Nullable Optimizer optimizer;
    private int passesPerStep = 1;
    private double preScale = 1;
    private double postScale = 1;
    private double clipNorm = Double.POSITIVE_INFINITY;
    private long bucketBytes = 8 << 20;

    private Builder(InternalCommunicator communicator) {
      this.communicator = communicator;
    }

    /** Declares a parameter of {@code count} elements. The forward pass's order overlaps best. */
    public Builder parameter(String name, long count) {
      Require.that(count >= 0, "declare " + name + " with a count of " + count, "at least 0");
      if (parameters.putIfAbsent(Objects.requireNonNull(name, "name"), count) != null) {
        throw new IllegalArgumentException("Cannot declare the parameter " + name + " twice");
      }
      return this;
    }

    /** {@code FLOAT32}, the default, or {@code FLOAT64}. */
    public Builder type(DataType type) {
      Require.that(
          type == DataType.FLOAT32 || type == DataType.FLOAT64,
          "keep gradients as " + type,
          "FLOAT32 or FLOAT64; a Compression sends 16 bits");
      this.type = type;
      return this;
    }

    /**
     * {@code AVERAGE} over all examples, the default; their {@code SUM}; or the {@code ADASUM} of
     * the ranks' means, or of their updates if there is an optimizer.
     */
    public Builder reduce(Op op) {
      Require.that(
          op == Op.AVERAGE || op == Op.SUM || op == Op.ADASUM,
          "reduce gradients with " + op,
          "AVERAGE, SUM or ADASUM");
      this.op = op;
      return this;
    }

    public Builder compression(Compression compression) {
      this.compression = Objects.requireNonNull(compression, "compression");
      return this;
    }

    /** Without one, a step leaves the reduced gradients for the caller to apply. */
    public Builder optimizer(Optimizer optimizer) {
      this.optimizer = Objects.requireNonNull(optimizer, "optimizer");
      return this;
    }

    /** Accumulates this many passes for each step. Each pass overwrites the gradients. */
    public Builder passesPerStep(int passes) {
      Require.that(passes > 0, "take " + passes + " as the passes per step", "at least 1");
      this.passesPerStep = passes;
      return this;
    }

    /** Multiplies the gradients before they are compressed and reduced. */
    public Builder preScale(double factor) {
      this.preScale = Require.positive("pre-scale", factor);
      return this;
    }

    /** Multiplies the gradients after they are reduced, and before they are clipped. */
    public Builder postScale(double factor) {
      this.postScale = Require.positive("post-scale", factor);
      return this;
    }

    /** Scales the gradient that the optimizer sees down to this norm, over all parameters. */
    public Builder clipNorm(double norm) {
      this.clipNorm = Require.positive("clipping norm", norm);
      return this;
    }

    /** The most that is fused into one call; 8 MiB by default. Less overlaps sooner. */
    public Builder bucketBytes(long bytes) {
      Require.that(bytes > 0, "take " + bytes + " as a bucket's bytes", "at least 1");
      this.bucketBytes = bytes;
      return this;
    }

    /** This is a collective call. */
    public GradientSync build() {
      SyncOptions options =
          new SyncOptions(
              new LinkedHashMap<>(parameters),
              type,
              op,
              compression,
              optimizer,
              passesPerStep,
              preScale,
              postScale,
              clipNorm,
              bucketBytes);
      options.checkSameOnAllRanks(communicator);
      return new GradientSync(communicator, options);
    }
  }
}
