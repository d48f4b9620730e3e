package io.gradring.gradient;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * A short training run on made-up gradients. Ranks have different batch sizes and numbers of
 * passes, name their gradients in different orders, and meet one that is not finite.
 */
record Scenario(DataType type, Op op, String compression, boolean adam, int passes, double clip)
    implements Serializable {
  static final int[] COUNTS = {7, 0, 301, 1, 64, 33};

  /** What 100 elements to a bucket make of them. */
  static final int[] BUCKETS = {7, 301, 98};

  static final int COUNT = Arrays.stream(COUNTS).sum();
  static final double PRE_SCALE = 4;
  static final double POST_SCALE = 0.125;
  static final int BAD_STEP = 1;

  record Outcome(List<Double> weights, List<Step.Outcome> steps) implements Serializable {}

  /** The last rank runs out first, in the middle of a step. */
  int passesOf(int rank, int size) {
    return rank > 0 && rank == size - 1 ? 2 * passes + 1 : 5 * passes;
  }

  /** The first rank has a pass with no example, whose gradient must not be read. */
  long examples(int rank, int pass) {
    return rank == 0 && pass == 2 * passes ? 0 : 1 + (3 * rank + pass) % 5;
  }

  /** Odd ranks do not use the parameter of one element. */
  double[] gradient(int rank, int pass, int size) {
    double[] gradient =
        Plain.mix(1, Plain.values(COUNT, rank, pass), 0.5, Plain.values(COUNT, pass));
    Arrays.setAll(gradient, i -> (float) gradient[i]);
    if (rank % 2 == 1) {
      gradient[308] = 0;
    }
    if (examples(rank, pass) == 0) {
      Arrays.fill(gradient, Double.NaN);
    }
    if (rank == size - 1 && pass == BAD_STEP * passes) {
      gradient[COUNT - 2] = adam ? Double.POSITIVE_INFINITY : Double.NaN;
    }
    return gradient;
  }

  GradientSync build(Communicator comm) {
    GradientSync.Builder builder =
        GradientSync.on(comm)
            .type(type)
            .reduce(op)
            .compression(Compression.parse(compression))
            .optimizer(PlainOptimizer.real(adam))
            .passesPerStep(passes)
            .preScale(PRE_SCALE)
            .postScale(POST_SCALE)
            .bucketBytes(100L * type.bytes());
    IntStream.range(0, COUNTS.length).forEach(i -> builder.parameter("p" + i, COUNTS[i]));
    return (clip > 0 ? builder.clipNorm(clip) : builder).build();
  }

  Outcome run(Communicator comm) {
    return run(comm, false);
  }

  /** On the stream, nothing is read before the end, so the outcome has only the last step. */
  Outcome run(Communicator comm, boolean onStream) {
    try (GradientSync sync = build(comm)) {
      sync.weights().copyFrom(Plain.values(COUNT, 100 + comm.rank()));
      sync.broadcast(0);
      List<Step> steps = new ArrayList<>();
      if (onStream) {
        IntStream.range(0, 5 * passes).forEach(pass -> passOnStream(comm, sync, pass));
        steps.add(sync.lastStep());
        assertThat(sync.nonFiniteSteps()).isEqualTo(1);
      } else {
        for (int pass = 0; pass < passesOf(comm.rank(), comm.size()); pass++) {
          steps.add(pass(comm, sync, pass));
        }
      }
      sync.finish(steps::add);
      return new Outcome(
          Arrays.stream(Plain.read(sync.weights())).boxed().toList(),
          steps.stream().map(Step::outcome).filter(o -> o != Step.Outcome.ACCUMULATED).toList());
    }
  }

  Step pass(Communicator comm, GradientSync sync, int pass) {
    sync.begin(examples(comm.rank(), pass));
    writeGradients(comm, sync, pass);
    return sync.end();
  }

  private void passOnStream(Communicator comm, GradientSync sync, int pass) {
    long all = 0;
    for (int rank = 0; rank < comm.size(); rank++) {
      for (int other = pass - pass % passes; other < pass - pass % passes + passes; other++) {
        all += other < passesOf(rank, comm.size()) ? examples(rank, other) : 0;
      }
    }
    sync.begin(pass < passesOf(comm.rank(), comm.size()) ? examples(comm.rank(), pass) : 0, all);
    writeGradients(comm, sync, pass);
    sync.endOnStream();
  }

  private void writeGradients(Communicator comm, GradientSync sync, int pass) {
    double[] gradient = gradient(comm.rank(), pass, comm.size());
    List<Integer> order = new ArrayList<>(IntStream.range(0, COUNTS.length).boxed().toList());
    Collections.shuffle(order, new Random(31L * pass + comm.rank()));
    for (int i : order) {
      int start = Arrays.stream(COUNTS, 0, i).sum();
      if (COUNTS[i] == 1 && comm.rank() % 2 == 1) {
        sync.unused("p" + i);
      } else {
        sync.gradient("p" + i).copyFrom(Arrays.copyOfRange(gradient, start, start + COUNTS[i]));
        sync.ready("p" + i);
      }
    }
  }
}
