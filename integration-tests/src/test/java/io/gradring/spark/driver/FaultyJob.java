package io.gradring.spark.driver;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.gradient.Checkpoints;
import io.gradring.spark.driver.Fault.Moment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Adds up allreduces with checkpoints between them, and dwells at the fault's moment until it
 * strikes.
 */
final class FaultyJob {
  static final int STEPS = 6;
  static final int COUNT = 200_000;
  static final String WRONG = "A WRONG SUM";

  /** Leaves room for the checkpoints that a job writes while it dwells. */
  private static final long TICKS_PER_STEP = 1_000_000;

  private final Communicator comm;
  private final Fault fault;
  private final Tensor sum;

  private FaultyJob(Communicator comm, Fault fault) {
    this.comm = comm;
    this.fault = fault;
    this.sum = comm.tensor(DataType.INT32, COUNT);
  }

  /** What each rank must return: the sum of all elements, and the steps that it counted. */
  static long expected(int size) {
    return IntStream.range(0, STEPS)
            .mapToLong(
                step -> IntStream.range(0, COUNT).mapToLong(i -> reduced(size, step, i)).sum())
            .sum()
        + STEPS;
  }

  static long run(Communicator comm, Fault fault) throws InterruptedException {
    return new FaultyJob(comm, fault).run();
  }

  private long run() throws InterruptedException {
    Tensor total = comm.tensor(DataType.INT32, COUNT);
    Tensor ownSteps = comm.tensor(DataType.INT32, 1);
    Checkpoints checkpoints =
        Checkpoints.in(comm, fault.folder() + "/checkpoints")
            .shared("total", total)
            .perRank("steps", ownSteps);
    long tick = checkpoints.restore().map(Checkpoints.Restored::step).orElse(0L);
    int[] totals = new int[COUNT];
    int[] steps = new int[1];
    total.copyTo(totals);
    ownSteps.copyTo(steps);
    for (int step = (int) (tick / TICKS_PER_STEP); step < STEPS; step++) {
      while (step == fault.step() && dwells()) {
        switch (fault.moment()) {
          case CHECKPOINT -> checkpoints.save(++tick);
          case IN_COLLECTIVE -> reduce(step, 20);
          default -> Thread.sleep(comm.rank() == fault.victim() ? 20 : 0);
        }
      }
      int[] reduced = reduce(step, 1);
      Arrays.setAll(totals, i -> totals[i] + reduced[i]);
      steps[0]++;
      total.copyFrom(totals);
      ownSteps.copyFrom(steps);
      tick = (step + 1) * TICKS_PER_STEP;
      checkpoints.save(tick);
    }
    return Arrays.stream(totals).asLongStream().sum() + steps[0];
  }

  private boolean dwells() {
    int[] due = {fault.moment() != Moment.RENDEZVOUS && fault.isDue(fault.moment()) ? 1 : 0};
    comm.allReduce(due, Op.MIN);
    if (due[0] == 1 && comm.rank() == fault.victim() && !Files.exists(fault.ready())) {
      Fault.signal(fault.ready(), ProcessHandle.current().pid());
    }
    return due[0] == 1;
  }

  /**
   * Calls after the first take the maximum of equal values, so that most time goes by inside them.
   */
  private int[] reduce(int step, int calls) {
    int[] values = IntStream.range(0, COUNT).map(i -> value(comm.rank(), step, i)).toArray();
    sum.copyFrom(values);
    for (int call = 0; call < calls; call++) {
      comm.allReduce(sum, call == 0 ? Op.SUM : Op.MAX);
    }
    sum.copyTo(values);
    if (IntStream.range(0, COUNT).anyMatch(i -> values[i] != reduced(comm.size(), step, i))) {
      Fault.signal(Path.of(fault.folder(), WRONG), step);
    }
    return values;
  }

  private static int reduced(int size, int step, int index) {
    int sum = 0;
    for (int rank = 0; rank < size; rank++) {
      sum += value(rank, step, index);
    }
    return sum;
  }

  private static int value(int rank, int step, int index) {
    return (rank + 1) * (step + 1) + index % 1000;
  }
}
