package io.gradring.spark.slots;

import io.gradring.GradringException;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.rpc.ClassTags;
import java.io.Serializable;
import java.lang.reflect.InvocationTargetException;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.FutureAction;
import org.apache.spark.JavaFutureActionWrapper;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.Function0;
import scala.Function2;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * Stands for a waiting run in Spark's scheduler. Spark cancels only jobs, whether by group, by tag
 * or all, so a run with none would outlive its cancellation.
 *
 * <p>The job must stay pending and hold no slot. So it is a barrier job of more tasks than there
 * are slots. They all read one empty partition, since Spark refuses more partitions than slots.
 *
 * <p>Under dynamic allocation there are no barrier jobs. There it is one ordinary task, which stays
 * pending while the runs ahead take every slot. If it gets one, it soon gives it back, and another
 * job follows.
 */
public final class PlaceholderJob implements AutoCloseable {
  private static final String CALL_SITE = "callSite.short";
  private static final String NOT_NEEDED = "because its Gradring run waits no longer";
  private static final long CANCEL_WAIT_SECONDS = 10;
  private static final long SLOT_MILLIS = 5_000;

  private final SparkContext context;
  private @Nullable JavaFutureAction<?> job;

  public PlaceholderJob(SparkContext context) {
    this.context = context;
  }

  /** Call it on the run's thread, whose group and tags the job gets, at every poll of a wait. */
  public void keepPending() {
    throwIfCancelled();
    if (job == null) {
      job = submit();
    }
  }

  public void throwIfCancelled() {
    if (job != null && job.isDone()) {
      awaitEnd();
    }
  }

  /**
   * Call it once the run's own job is submitted. The scheduler takes requests in order, so every
   * cancellation reaches one of the two.
   */
  public void end() {
    cancel();
    awaitEnd();
  }

  @Override
  public void close() {
    cancel();
  }

  private void cancel() {
    if (job != null && !job.isDone() && !context.isStopped()) {
      context.cancelJob(job.jobIds().get(0), NOT_NEEDED);
    }
  }

  private void awaitEnd() {
    JavaFutureAction<?> ending = job;
    job = null;
    try {
      if (ending != null) {
        ending.get(CANCEL_WAIT_SECONDS, TimeUnit.SECONDS);
      }
    } catch (ExecutionException e) {
      Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
      String text = String.valueOf(cause.getMessage());
      // If the cluster grew, its tasks may have run and failed, which is nothing to the run.
      if (text.contains("cancelled") && !text.contains(NOT_NEEDED)) {
        throw new GradringException("The run ended while it waited for task slots: " + text, cause);
      }
    } catch (TimeoutException ignored) {
      // Spark has not taken the job in, and so cannot have cancelled it.
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException("The run was interrupted while it waited for task slots", e);
    }
  }

  /** Calls {@code submitJob} by name, since it takes another type under Scala 2.12 than 2.13. */
  private JavaFutureAction<?> submit() {
    int slots =
        ClusterResources.hasDynamicAllocation(context)
            ? 0
            : context.maxNumConcurrentTasks(
                context.resourceProfileManager().defaultResourceProfile());
    var partitions = ScalaLists.of(Collections.nCopies(2 * slots + 1, 0));
    RDD<Object> empty = JavaSparkContext.fromSparkContext(context).parallelize(List.of(), 1).rdd();
    Function2<Object, Object, Object> onResult = (task, result) -> BoxedUnit.UNIT;
    Function0<Object> result = () -> BoxedUnit.UNIT;
    String previous = context.getLocalProperty(CALL_SITE);
    context.setLocalProperty(CALL_SITE, "Gradring: waiting for task slots");
    try {
      // With no slots Spark refuses any barrier job, and an ordinary one stays pending.
      Object submitted =
          MethodUtils.invokeMethod(
              context,
              "submitJob",
              slots == 0 ? empty : new BarrierRdd(empty),
              new Pause(ClusterResources.hasDynamicAllocation(context) ? SLOT_MILLIS : 0),
              partitions,
              onResult,
              result);
      return new JavaFutureActionWrapper<>((FutureAction<?>) submitted, value -> value);
    } catch (InvocationTargetException e) {
      throw new GradringException("The run cannot wait for task slots: " + e.getCause(), e);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("This Spark cannot submit a job", e);
    } finally {
      context.setLocalProperty(CALL_SITE, previous);
    }
  }

  private static final class Pause extends AbstractFunction1<Object, Object>
      implements Serializable {
    private static final long serialVersionUID = 1;

    private final long millis;

    Pause(long millis) {
      this.millis = millis;
    }

    @Override
    public Object apply(Object rows) {
      for (long slept = 0; slept < millis && !TaskContext.get().isInterrupted(); slept += 10) {
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
      }
      return 0;
    }
  }

  private static final class BarrierRdd extends RDD<Object> {
    private static final long serialVersionUID = 1;
    private final RDD<Object> input;

    BarrierRdd(RDD<Object> input) {
      super(input, ClassTags.erased());
      this.input = input;
    }

    @Override
    public boolean isBarrier() {
      return true;
    }

    @Override
    public Partition[] getPartitions() {
      return input.partitions();
    }

    @Override
    public scala.collection.Iterator<Object> compute(Partition partition, TaskContext task) {
      return input.iterator(partition, task);
    }
  }
}
