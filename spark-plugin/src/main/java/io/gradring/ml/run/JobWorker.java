package io.gradring.ml.run;

import io.gradring.GradringException;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.storage.MemoryPolicy;
import io.gradring.ml.rows.storage.RowUsage;
import io.gradring.spark.executor.RankWorker;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs a job on a rank.
 *
 * <p>Bad input is an outcome and no exception, so that it does not fail the run. Each rank returns
 * its outcome as bytes, which either of Spark's serializers takes with no registration.
 */
record JobWorker<R>(RankJob<R> job, HeapCheck heap, MemoryPolicy memory)
    implements RankWorker<Object[], byte[]> {
  /** Only rank 0's has the result. */
  private record WorkerResult<R>(@Nullable R result, String badInput, RowUsage rows) {}

  @Override
  public byte[] run(InternalCommunicator communicator, Iterator<Object[]> blocks)
      throws IOException {
    try {
      RankRun rank = new RankRun(communicator, heap, memory);
      R result = job.run(rank, blocks);
      return RecordCodec.encode(
          new WorkerResult<>(communicator.rank() == 0 ? result : null, "", rank.usage()));
    } catch (BadInputException problem) {
      return RecordCodec.encode(
          new WorkerResult<>(null, String.valueOf(problem.getMessage()), RowUsage.NONE));
    } catch (OutOfMemoryError error) {
      // Spark ends an executor whose task fails with this error, even as a cause.
      throw new GradringException(heap.exhausted(error));
    }
  }

  /** Reads, on the driver, what the ranks returned. */
  R result(List<byte[]> returned, Consumer<String> onSpill) throws BadInputException {
    @SuppressWarnings("unchecked") // Rank 0 ran this very job.
    WorkerResult<R> outcome = RecordCodec.decode(returned.get(0), WorkerResult.class);
    R result = outcome.result();
    if (result == null) {
      throw new BadInputException(outcome.badInput());
    }
    List<RowUsage> usage = new ArrayList<>(List.of(outcome.rows()));
    returned.stream()
        .skip(1)
        .forEach(bytes -> usage.add(RecordCodec.decode(bytes, WorkerResult.class).rows()));
    RowUsage.describeSpill(usage).ifPresent(onSpill);
    return result;
  }
}
