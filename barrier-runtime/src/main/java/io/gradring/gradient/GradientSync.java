package io.gradring.gradient;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Routines;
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
  private final Workspace space;
  private final Layout layout;
  private final Routines routines;
  private final Stepper stepper;
  private @Nullable Pass pass;
  private boolean closed;

  private GradientSync(Communicator communicator, Plan plan) {
    this.space = new Workspace(communicator, plan);
    this.layout = space.layout;
    this.routines = Routines.of(communicator);
    this.stepper = new Stepper(space);
  }

  public static Builder on(Communicator communicator) {
    return new Builder(communicator);
  }

  /**
   * Where a pass writes a parameter's gradient, as the mean over its examples. After a step it
   * holds the reduced gradient, unless each rank runs the optimizer on its own.
   */
  public Tensor gradient(String name) {
    return layout.slice(space.gradients, layout.indexOf(name));
  }

  /** All gradients, end to end in the order of their declaration. */
  public Tensor gradients() {
    return space.gradients.slice(0, layout.count());
  }

  /** A parameter's weights, which start as zeros. */
  public Tensor weights(String name) {
    return layout.slice(space.weights(), layout.indexOf(name));
  }

  /** All weights, end to end in the order of their declaration. */
  public Tensor weights() {
    return space.weights().slice(0, layout.count());
  }

  /** The steps so far, with those that were skipped or restored from a checkpoint. */
  public long steps() {
    return stepper.steps();
  }

  /** Whether steps move {@link #weights()}, rather than leave the gradients to the caller. */
  public boolean hasOptimizer() {
    return space.plan.optimizer() != null;
  }

  /** Gives every rank the weights of {@code root}. This is a collective call. */
  public void broadcast(int root) {
    checkNoPass("broadcast");
    space.communicator.broadcast(space.weights(), root);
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
    pass = new Pass(layout, examples, stepExamples);
  }

  /**
   * Says that a gradient is written, or that its writing is queued on the communicator's stream.
   * Leave it alone until {@link #end}. Ranks may name their gradients in different orders.
   */
  public void ready(String name) {
    Pass open = openPass("mark a gradient ready");
    mark(open, unmarked(open, name));
    stepper.startReadyBuckets(open);
  }

  /** Marks all the remaining gradients ready, for a backward pass that yields them at once. */
  public void readyAll() {
    Pass open = openPass("mark gradients ready");
    open.missing().forEach(name -> mark(open, layout.indexOf(name)));
  }

  /** Marks a parameter that had no part in this pass: its gradient is zero. */
  public void unused(String name) {
    Pass open = openPass("mark a gradient unused");
    space.kernels.fill(layout.slice(space.gradients, unmarked(open, name)), 0);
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
    Pass open = openPass("end a pass");
    List<String> missing = open.missing();
    if (!missing.isEmpty()) {
      throw refusal(
          "end the pass", "neither ready nor unused was called for " + Layout.abridged(missing));
    }
    try {
      stepper.end(open);
    } finally {
      pass = null;
      routines.release();
    }
  }

  /** How the last pass ended. This is a local call, which waits for the step. */
  public Step lastStep() {
    checkNoPass("read the last step");
    return stepper.lastStep().orElseThrow(() -> refusal("read the last step", "no pass has ended"));
  }

  /**
   * How many steps were skipped for a gradient that was not finite, since this was built or
   * restored. This is a local call, which waits for the steps so far.
   */
  public long nonFiniteSteps() {
    checkNoPass("count the skipped steps");
    return stepper.nonFiniteSteps();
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
    for (Optional<Step> step = stepper.standBy(); step.isPresent(); step = stepper.standBy()) {
      afterStep.accept(step.get());
    }
  }

  /**
   * Frees the gradients, the weights and the rest. The run does so too, when its worker returns.
   */
  @Override
  public void close() {
    closed = true;
    stepper.close();
  }

  SavedState savedState() {
    SavedState state =
        stepper.savedState(
            () -> {
              checkNoPass("save a checkpoint");
              if (!stepper.isBetweenSteps()) {
                throw refusal(
                    "save a checkpoint", "the step has accumulated only some of its passes");
              }
            });
    state.description.putAll(space.plan.description());
    return state;
  }

  private int unmarked(Pass open, String name) {
    int parameter = layout.indexOf(name);
    if (open.isReady(parameter)) {
      throw refusal(
          "mark " + name + " again",
          "it may be on its way already. To accumulate, end the pass and set passesPerStep");
    }
    return parameter;
  }

  private void mark(Pass open, int parameter) {
    if (open.isUntouched()) {
      routines.reserve("a GradientSync is between ready and end. Make the call before or after");
    }
    open.mark(parameter);
  }

  private Pass openPass(String action) {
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
        "Cannot " + action + " on rank " + space.communicator.rank() + ": " + reason);
  }

  /** Every rank must make the same choices. */
  public static final class Builder {
    private final Communicator communicator;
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

    private Builder(Communicator communicator) {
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
      Plan plan =
          new Plan(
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
      plan.checkSameOnAllRanks(communicator);
      return new GradientSync(communicator, plan);
    }
  }
}
