package io.gradring.cli.bench;

import io.gradring.Backend;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The worker of {@code bench}. For each size it checks one call, then times batches of calls back
 * to back, and reports the median batch, averaged over the ranks.
 *
 * @param iterations the calls in a batch; 0 for as many as take about ten milliseconds
 */
public record CollectiveBenchmark(
    BenchCollective collective,
    DataType type,
    Op op,
    boolean onArray,
    List<Long> sizes,
    int iterations)
    implements Serializable {
  private static final int BATCHES = 15;
  private static final double BATCH_MICROSECONDS = 10_000;
  private static final double WARM_UP_MICROSECONDS = 50_000;

  /**
   * How long to warm up, so that the JIT compiler has compiled each algorithm before any is timed.
   */
  private static final double COMPILING_MICROSECONDS = 1_500_000;

  private static final long LARGEST_WARM_UP = 4 << 20;

  /** Bandwidths are in GB/s, of 10^9 bytes. */
  public record Measurement(
      long bytes, long count, double microseconds, double algbw, double busbw, long wrong)
      implements Serializable {}

  public record BenchReport(
      Backend backend,
      int workers,
      BenchCollective collective,
      DataType type,
      Op op,
      List<Measurement> results)
      implements Serializable {}

  /** Warms up the JIT compiler by running every size briefly. */
  public void compile(Communicator communicator) {
    for (int pass = 0; pass < 2; pass++) {
      for (long size : sizes) {
        measure(
            communicator,
            Math.min(size, LARGEST_WARM_UP),
            COMPILING_MICROSECONDS / 2 / sizes.size(),
            1);
      }
    }
  }

  public BenchReport run(Communicator communicator) {
    List<Measurement> rows = new ArrayList<>();
    for (long size : sizes) {
      rows.add(measure(communicator, size, WARM_UP_MICROSECONDS, BATCHES));
    }
    return new BenchReport(communicator.backend(), communicator.size(), collective, type, op, rows);
  }

  private Measurement measure(Communicator communicator, long size, double warmUp, int batches) {
    int parts = collective.hasParts() ? communicator.size() : 1;
    long count = (collective.hasParts() ? size / parts & -16 : size) / type.bytes();
    BenchDataPattern values =
        new BenchDataPattern(collective, type, op, communicator.rank(), communicator.size());
    try (Tensor input = communicator.tensor(type, count * parts);
        Tensor output = collective.isInPlace() ? input : communicator.tensor(type, count * parts)) {
      values.fill(input);
      Runnable call =
          onArray
              ? checkedOnArray(communicator, input)
              : collective.call(communicator, input, output, count, op);
      if (!onArray) {
        call.run();
      }
      long[] wrong = {values.countWrong(output, count)};
      communicator.allReduce(wrong, Op.SUM);
      double microseconds = time(communicator, call, warmUp, new double[batches]);
      long bytes = input.count() * type.bytes();
      double algbw = (double) bytes / microseconds / 1e3;
      return new Measurement(
          bytes,
          count,
          microseconds,
          algbw,
          algbw * collective.busFactor(communicator.size()),
          wrong[0]);
    }
  }

  /** Makes one call on the tensor's values in an array, and leaves its result in the tensor. */
  private Runnable checkedOnArray(Communicator communicator, Tensor tensor) {
    float[] array = new float[Math.toIntExact(tensor.count())];
    Runnable call =
        collective == BenchCollective.ALLREDUCE
            ? () -> communicator.allReduce(array, op)
            : () -> communicator.broadcast(array, BenchCollective.ROOT);
    tensor.copyTo(array);
    call.run();
    tensor.copyFrom(array);
    return call;
  }

  private double time(Communicator communicator, Runnable call, double warmUp, double[] batches) {
    int calls = 1;
    for (double spent = 0; spent < warmUp; ) {
      double[] each = {batch(communicator, call, calls)};
      communicator.allReduce(each, Op.MAX);
      spent += each[0] * calls;
      calls = (int) Math.max(1, Math.min(4.0 * calls, BATCH_MICROSECONDS / each[0]));
    }
    for (int i = 0; i < batches.length; i++) {
      batches[i] = batch(communicator, call, iterations > 0 ? iterations : calls);
    }
    communicator.allReduce(batches, Op.SUM);
    Arrays.sort(batches);
    return batches[batches.length / 2] / communicator.size();
  }

  private static double batch(Communicator communicator, Runnable call, int calls) {
    communicator.barrier();
    long start = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      call.run();
    }
    return (double) (System.nanoTime() - start) / 1e3 / calls;
  }
}
