package io.gradring.cli.bench;

import io.gradring.Backend;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * The worker of {@code bench}. For each size it checks one call, then times batches of calls, and
 * reports the median batch, averaged over the ranks.
 *
 * @param rewrites whether each call follows a copy into its input and a barrier, neither of them
 *     timed. Otherwise each rank's part of the data may stay in its core's cache.
 * @param iterations the calls in a batch; 0 for as many as take about ten milliseconds
 */
public record CollectiveBenchmark(
    BenchCollective collective,
    DataType type,
    Op op,
    boolean onArray,
    boolean rewrites,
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

  /** Makes so many calls, and returns the nanoseconds that they took. */
  private interface Batch {
    long run(int calls);
  }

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
    InternalCommunicator own = InternalCommunicator.require(communicator, "bench");
    try (Tensor input = communicator.tensor(type, count * parts);
        Tensor output = collective.isInPlace() ? input : communicator.tensor(type, count * parts);
        Tensor original = own.privateTensor(type, rewrites && !onArray ? count * parts : 0)) {
      values.fill(input);
      Runnable call;
      Runnable rewrite;
      if (onArray) {
        float[] array = new float[Math.toIntExact(input.count())];
        input.copyTo(array);
        float[] first = rewrites ? array.clone() : new float[0];
        rewrite = () -> System.arraycopy(first, 0, array, 0, first.length);
        call = arrayCall(communicator, array);
        call.run();
        input.copyFrom(array);
      } else {
        if (rewrites) {
          values.fill(original);
        }
        rewrite =
            () -> {
              own.kernels().copy(original, input);
              communicator.synchronize();
            };
        call = collective.call(communicator, input, output, count, op);
        call.run();
      }
      Batch batch =
          rewrites
              ? calls -> eachAfter(rewrite, communicator, call, calls)
              : calls -> backToBack(communicator, call, calls);
      long[] wrong = {values.countWrong(output, count)};
      communicator.allReduce(wrong, Op.SUM);
      double microseconds = time(communicator, batch, warmUp, new double[batches]);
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

  private Runnable arrayCall(Communicator communicator, float[] array) {
    return collective == BenchCollective.ALLREDUCE
        ? () -> communicator.allReduce(array, op)
        : () -> communicator.broadcast(array, BenchCollective.ROOT);
  }

  private double time(Communicator communicator, Batch batch, double warmUp, double[] batches) {
    int calls = 1;
    for (double spent = 0; spent < warmUp; ) {
      double[] each = {microsecondsOfOne(batch, calls)};
      communicator.allReduce(each, Op.MAX);
      spent += each[0] * calls;
      calls = (int) Math.max(1, Math.min(4.0 * calls, BATCH_MICROSECONDS / each[0]));
    }
    for (int i = 0; i < batches.length; i++) {
      batches[i] = microsecondsOfOne(batch, iterations > 0 ? iterations : calls);
    }
    communicator.allReduce(batches, Op.SUM);
    Arrays.sort(batches);
    return batches[batches.length / 2] / communicator.size();
  }

  private static double microsecondsOfOne(Batch batch, int calls) {
    return (double) batch.run(calls) / 1e3 / calls;
  }

  private static long eachAfter(
      Runnable rewrite, Communicator communicator, Runnable call, int calls) {
    long spent = 0;
    for (int i = 0; i < calls; i++) {
      rewrite.run();
      spent += backToBack(communicator, call, 1);
    }
    return spent;
  }

  private static long backToBack(Communicator communicator, Runnable call, int calls) {
    communicator.barrier();
    long start = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      call.run();
    }
    return System.nanoTime() - start;
  }
}
