package io.gradring.spark.doctor;

import static io.gradring.spark.doctor.CheckResult.Severity.OK;
import static io.gradring.spark.doctor.CheckResult.Severity.PROBLEM;
import static io.gradring.spark.doctor.CheckResult.Severity.WARNING;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.codec.RecordCodec;
import io.gradring.failure.Timeout;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.ClusterResources;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.doctor.CheckResult.Severity;
import io.gradring.spark.driver.Run;
import io.gradring.spark.input.RunInput;
import io.gradring.spark.slots.TaskSlots;
import io.gradring.spi.Prerequisite;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.Utils;

/** Looks for what would keep runs from working. Only its last check is a run. */
public final class Doctor {
  private static final long AMPLE_SHM_BYTES = 512 << 20;
  private static final int ROUNDS = 5;
  private static final int ELEMENTS = 1 << 20;

  private final SparkSession session;
  private final SparkContext context;
  private final int requested;
  private final List<CheckResult> results = new ArrayList<>();

  public Doctor(SparkSession session, int requested) {
    this.session = session;
    this.context = session.sparkContext();
    this.requested = requested;
  }

  public List<CheckResult> examine() {
    Settings settings;
    try {
      settings = Settings.of(context.getConf(), session, Map.of());
    } catch (IllegalArgumentException wrong) {
      return List.of(new CheckResult(PROBLEM, "settings", String.valueOf(wrong.getMessage())));
    }
    Backends backends = new Backends(context, settings);
    int workers = requested > 0 ? requested : settings.get(Settings.WORKERS);
    checkSparkSettings(context.getConf());
    try {
      TaskSlots slots = new TaskSlots(context, settings, backends);
      int most = checkSlots(slots, workers);
      Collection<ExecutorReport> reports = visitExecutors(settings, slots);
      reports.forEach(report -> judge(report, backends));
      compareVersions(reports, backends.requiresGpus());
      allReduce(settings, Math.min(workers, most));
    } catch (GradringException e) {
      add(PROBLEM, "cluster", String.valueOf(e.getMessage()));
    }
    return results;
  }

  /** Returns the most workers that a run can have. */
  private int checkSlots(TaskSlots slots, int workers) {
    int most = slots.max();
    if (!slots.isDynamic()) {
      slots.await(1, () -> {});
      most = slots.awaitArrivals(Integer.MAX_VALUE, () -> {});
    }
    String found =
        !slots.isDynamic()
            ? most + " task slots"
            : most == Integer.MAX_VALUE
                ? "dynamic allocation, with no limit in the settings"
                : "dynamic allocation's " + most + " task slots";
    if (workers > most) {
      add(
          PROBLEM,
          "slots",
          found
              + " are too few for "
              + workers
              + " workers, which must all run at once. Use fewer workers, or give Spark more"
              + " executors, cores or GPUs");
    } else {
      add(OK, "slots", found);
    }
    return most;
  }

  private void checkSparkSettings(SparkConf conf) {
    if (conf.getBoolean("spark.kryo.registrationRequired", false)
        && !conf.get("spark.kryo.registrator", "").contains("io.gradring")) {
      add(
          WARNING,
          "settings",
          "Kryo will refuse input that has to be shuffled. Add"
              + " io.gradring.spark.GradringRegistrator to spark.kryo.registrator");
    }
  }

  /**
   * Spark places tasks as it likes, so rounds of slower and slower ones go out until all have one.
   */
  private Collection<ExecutorReport> visitExecutors(Settings settings, TaskSlots slots) {
    int executors = Math.max(1, slots.executors());
    int tasks = Math.max(1, slots.count());
    Map<String, ExecutorReport> reports = new TreeMap<>();
    for (int round = 0; round < ROUNDS && reports.size() < executors; round++) {
      long pause = 200L * round;
      JavaRDD<byte[]> visits =
          JavaSparkContext.fromSparkContext(context)
              .parallelize(new ArrayList<>(Collections.nCopies(tasks, 0)), tasks)
              .map(
                  task -> {
                    Thread.sleep(pause);
                    return RecordCodec.encode(
                        SparkLinkage.call(
                            "check an executor", () -> ExecutorReport.take(settings)));
                  });
      if (slots.profile().hasOwnExecutors()) {
        visits.withResources(slots.profile().resources());
      }
      for (byte[] encoded : await(visits.collectAsync(), settings.get(Settings.START_TIMEOUT))) {
        ExecutorReport report = RecordCodec.decode(encoded, ExecutorReport.class);
        reports.put(report.executor(), report);
      }
    }
    if (reports.size() < executors) {
      add(
          WARNING,
          "cluster",
          "only "
              + reports.size()
              + " of "
              + executors
              + " executors took a task. Try again when other jobs have ended");
    }
    return reports.values();
  }

  private static List<byte[]> await(Future<List<byte[]>> job, Timeout limit) {
    try {
      return job.get(limit.duration().toMillis(), TimeUnit.MILLISECONDS);
    } catch (TimeoutException e) {
      throw new GradringException("The check " + limit.expired("the executors to take a task"), e);
    } catch (ExecutionException e) {
      throw new GradringException(
          "The executors cannot run the check. Give Gradring's jar to --jars: "
              + String.valueOf(e.getMessage()).lines().findFirst().orElse(""),
          e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new GradringException("The check was interrupted", e);
    } finally {
      job.cancel(true);
    }
  }

  private void judge(ExecutorReport report, Backends backends) {
    boolean needsGpus = backends.requiresGpus();
    String subject = "executor " + report.executor() + " on " + report.host();
    Severity withoutGpus = needsGpus ? PROBLEM : WARNING;
    add(report.network().usable() ? OK : PROBLEM, subject, report.network().text());
    if (!report.bridgeProblem().isEmpty()) {
      add(
          withoutGpus,
          subject,
          "no native bridge, so no GPUs, shared memory or vector loops: "
              + report.bridgeProblem()
              + ". Use a jar built on this kind of Linux host");
    }
    add(OK, subject, report.numaLayout());
    if (!backends.mayUseGpus()) {
      return;
    }
    for (Prerequisite needed : report.prerequisites()) {
      Severity ifAbsent = needed.kind() == Prerequisite.Kind.BLAS ? WARNING : withoutGpus;
      add(needed.present() ? OK : ifAbsent, subject, needed.text());
    }
    boolean small = report.shmBytes() < AMPLE_SHM_BYTES;
    add(
        small ? WARNING : OK,
        subject,
        "/dev/shm holds "
            + Utils.bytesToString(report.shmBytes())
            + (small
                ? ", which is small for NCCL; the host backend does not use it. Give the container"
                    + " --shm-size=1g, or mount a memory volume there"
                : ""));
    if (report.findPresent(Prerequisite.Kind.DRIVER).isPresent()
        && !needsGpus
        && !ClusterResources.isOnThisMachine(context)) {
      add(
          WARNING,
          subject,
          "it has GPUs, but Spark gives tasks none, so runs use the host backend. Set"
              + " spark.executor.resource.gpu.amount and a discovery script");
    }
  }

  private void compareVersions(Collection<ExecutorReport> reports, boolean needsGpus) {
    Severity severity = needsGpus ? PROBLEM : WARNING;
    Map<String, List<String>> vendors = executorsByVersion(reports, Prerequisite.Kind.DRIVER);
    Map<String, List<String>> versions = executorsByVersion(reports, Prerequisite.Kind.COLLECTIVES);
    if (vendors.size() > 1) {
      add(
          severity,
          "cluster",
          "the executors have GPUs of different vendors, which cannot share a run: "
              + vendors
              + ". Keep the application's executors on one kind of host");
    } else if (versions.size() > 1) {
      add(
          severity,
          "cluster",
          "the executors have different NCCL versions: "
              + versions
              + ". Install one everywhere, or name it in "
              + Settings.NCCL_LIBRARY.key());
    }
  }

  private static Map<String, List<String>> executorsByVersion(
      Collection<ExecutorReport> reports, Prerequisite.Kind kind) {
    Map<String, List<String>> executors = new TreeMap<>();
    for (ExecutorReport report : reports) {
      report
          .findPresent(kind)
          .ifPresent(
              library ->
                  executors
                      .computeIfAbsent(library.version(), first -> new ArrayList<>())
                      .add(report.executor()));
    }
    return executors;
  }

  private void allReduce(Settings settings, int count) {
    try {
      List<String> verdicts =
          new Run<Object, String>(
                  context,
                  settings,
                  (comm, none) -> checkSum(comm),
                  "doctor",
                  RunInput.none(context))
              .execute(count, (most, onGpus, watch) -> most);
      add(
          OK,
          "allreduce",
          "4 MiB summed correctly by "
              + verdicts.size()
              + " workers on the "
              + verdicts.get(0)
              + " backend");
    } catch (GradringException e) {
      add(PROBLEM, "allreduce", String.valueOf(e.getMessage()));
    }
  }

  /** Returns the backend's name. */
  private static String checkSum(Communicator comm) {
    Tensor values = comm.tensor(DataType.INT32, ELEMENTS);
    int[] sums = IntStream.range(0, ELEMENTS).map(i -> i % 1000 + comm.rank()).toArray();
    values.copyFrom(sums);
    comm.allReduce(values, Op.SUM);
    values.copyTo(sums);
    int size = comm.size();
    if (IntStream.range(0, ELEMENTS)
        .anyMatch(i -> sums[i] != i % 1000 * size + size * (size - 1) / 2)) {
      throw new GradringException("the sum is wrong. Check this host's memory and network");
    }
    return comm.backend().name();
  }

  private void add(Severity severity, String subject, String text) {
    results.add(new CheckResult(severity, subject, text));
  }
}
