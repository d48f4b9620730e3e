package io.gradring.cli.bench;

import static io.gradring.cli.bench.BenchCollective.ROOT;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.memory.Elements;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * The inputs that {@code bench} sends, and the outputs that it expects. In a reduction, only two
 * ranks contribute to each element and the others send a value that changes nothing, so results are
 * exact in every type at any number of ranks.
 */
record BenchDataPattern(BenchCollective collective, DataType type, Op op, int rank, int ranks) {
  private static final int BLOCK = 1 << 16;

  /**
   * The pattern repeats with a prime period, so that a misplaced chunk of any usual size is
   * detected.
   */
  private static final int PERIOD = 251;

  void fill(Tensor tensor) {
    double[] pattern =
        IntStream.range(0, PERIOD).mapToDouble(phase -> input(rank, phase)).toArray();
    for (long at = 0; at < tensor.count(); at += BLOCK) {
      long first = at;
      double[] block = new double[(int) Math.min(BLOCK, tensor.count() - at)];
      Arrays.setAll(block, i -> pattern[phase(first + i)]);
      tensor.slice(at, block.length).copyFrom(block);
    }
  }

  long countWrong(Tensor output, long count) {
    double[] reduced = IntStream.range(0, PERIOD).mapToDouble(this::reduced).toArray();
    // Only a floating-point average has a rounding error.
    double tolerance =
        op != Op.AVERAGE || Elements.isInteger(type) ? 0 : Elements.isHalf(type) ? 0.02 : 1e-6;
    long wrong = 0;
    for (long at = 0; at < output.count(); at += BLOCK) {
      double[] block = new double[(int) Math.min(BLOCK, output.count() - at)];
      output.slice(at, block.length).copyTo(block);
      for (int i = 0; i < block.length; i++) {
        double expected = expected(at + i, count, reduced);
        wrong += Math.abs(block[i] - expected) <= tolerance * expected ? 0 : 1;
      }
    }
    return wrong;
  }

  private double expected(long index, long count, double[] reduced) {
    int phase = phase(index);
    return switch (collective) {
      case ALLREDUCE -> reduced[phase];
      case BROADCAST -> input(ROOT, phase);
      case REDUCE -> rank == ROOT ? reduced[phase] : input(rank, phase);
      case ALLGATHER -> input((int) (index / count), phase);
      case REDUCESCATTER -> index / count == rank ? reduced[phase] : input(rank, phase);
      case ALLTOALL -> input((int) (index / count), phase(rank * count + index % count));
      case SENDRECV -> input((rank + ranks - 1) % ranks, phase);
    };
  }

  private double reduced(int phase) {
    var inputs = IntStream.range(0, ranks).mapToDouble(sender -> input(sender, phase));
    return switch (op) {
      case MIN -> inputs.min().orElseThrow();
      case MAX -> inputs.max().orElseThrow();
      case PRODUCT -> inputs.reduce(1, (a, b) -> a * b);
      case AVERAGE ->
          Elements.isInteger(type) ? Math.floor(inputs.sum() / ranks) : inputs.sum() / ranks;
      default -> inputs.sum();
    };
  }

  private double input(int sender, int phase) {
    boolean contributes = !collective.reduces() || Math.floorMod(phase - sender, ranks) < 2;
    return contributes
        ? 1 + (phase + 3 * sender) % 11
        : op == Op.PRODUCT ? 1 : op == Op.MIN ? 12 : 0;
  }

  private static int phase(long index) {
    return (int) (index % PERIOD);
  }
}
