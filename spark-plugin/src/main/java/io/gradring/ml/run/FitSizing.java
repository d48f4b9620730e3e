package io.gradring.ml.run;

import io.gradring.ml.run.task.InputSize;
import io.gradring.ml.run.task.Workload;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.driver.Run;
import java.util.Locale;
import org.apache.spark.util.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives a fit as many workers as its work pays for: each must compute for as long as it then
 * communicates. The number depends on the rows, the model and the room, and on no clock, so a fit
 * that is run again takes the same.
 *
 * @param dataMemory the bytes of rows that a worker may keep, or 0 if the driver cannot tell
 */
record FitSizing(Launcher.Work job, BlockInput blocks, long dataMemory) implements Run.Sizing {
  private static final Logger LOG = LoggerFactory.getLogger(Fit.class);

  /** A worker's operations in a step's round trips: about a millisecond's. */
  private static final double LATENCY_OPERATIONS = 1 << 20;

  private static final double OPERATIONS_PER_SENT = 4;

  /** About how many fits share a pass over the rows, and its round trips. */
  private static final int FITS_IN_A_PASS = 12;

  /** A GPU counts as so many cores. Its passes gain more, but one core still loads its rows. */
  private static final double GPU_SPEED = 32;

  /** What any worker can be taken to have outside its heap. */
  private static final double ASSUMED_MEMORY = 512 << 20;

  private static final double SOLVER_VECTORS = 32;

  /** Room for a second copy of the rows, which mini-batches and a GPU's sparse rows have. */
  private static final double ROW_COPIES = 2;

  private record Choice(int workers, String reason) {}

  @Override
  public int workers(int most, boolean onGpus, Runnable watch) {
    Choice choice =
        most == 1
            ? new Choice(1, "there is no more room")
            : choose(most, onGpus ? GPU_SPEED : 1, watch);
    LOG.info(
        "{} takes {} of {} possible workers, as {}. Set numWorkers or {} for another number",
        job.name(),
        choice.workers(),
        most,
        choice.reason(),
        Settings.WORKERS.key());
    return choice.workers();
  }

  private Choice choose(int most, double speed, Runnable watch) {
    // Twice what pays for all workers in the lightest of passes.
    double plenty = 2 * most * speed * LATENCY_OPERATIONS * Double.BYTES;
    return blocks
        .estimate((long) plenty, watch)
        .map(input -> choose(input, most, speed))
        .orElse(new Choice(most, "its input is large, or a sample does not show its size"));
  }

  private Choice choose(InputSize input, int most, double speed) {
    Workload work = job.workload().apply(input);
    double communication = speed * LATENCY_OPERATIONS + OPERATIONS_PER_SENT * work.gradientLength();
    // Rows move in whole blocks, so more workers than those would get none.
    int paying =
        (int)
            Math.max(
                1,
                Math.min(
                    (double) input.blocks(),
                    Math.min(job.fits(), FITS_IN_A_PASS) * work.operations() / communication));
    int needed =
        (int)
            Math.ceil(
                Math.max(
                    ROW_COPIES
                        * (double) input.bytes()
                        / (dataMemory > 0 ? (double) dataMemory : ASSUMED_MEMORY),
                    SOLVER_VECTORS * Double.BYTES * work.shardedLength() / ASSUMED_MEMORY));
    int wanted = Math.max(paying, needed);
    String reason =
        String.format(
            Locale.ROOT,
            "about %,d rows of %,d features (%s) %s %d",
            input.rows(),
            input.columns(),
            Utils.bytesToString(input.bytes()),
            needed > paying ? "and their model need the memory of" : "are work for",
            wanted);
    int partitions = blocks.partitions();
    boolean close = partitions <= 2L * wanted && wanted <= 2L * partitions;
    return wanted < most
            && wanted != partitions
            && close
            && needed <= partitions
            && partitions <= most
        ? new Choice(partitions, reason + ", and one for each partition saves a shuffle")
        : new Choice(Math.min(wanted, most), reason);
  }
}
