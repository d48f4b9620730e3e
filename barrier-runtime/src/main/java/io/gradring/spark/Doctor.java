package io.gradring.spark;

import static io.gradring.spark.Diagnosis.Level.OK;
import static io.gradring.spark.Diagnosis.Level.PROBLEM;
import static io.gradring.spark.Diagnosis.Level.WARNING;

import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.core.Limit;
import io.gradring.core.Records;
import io.gradring.nccl.GpuStack.Part;
import io.gradring.spark.Diagnosis.Finding;
import io.gradring.spark.Diagnosis.Level;
import io.gradring.spark.Settings.BackendChoice;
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
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.Utils;

/** Looks for what would keep runs from working. It needs no barrier stage until its last check. */
final class Doctor {
  private static final long AMPLE_SHM_BYTES = 512 << 20;
  private static final int ROUNDS = 5;
  private static final int ELEMENTS = 1 << 20;

  private final SparkSession session;
  private final SparkContext context;
  private final int workers;
  private final List<Finding> findings = new ArrayList<>();

  Doctor(SparkSession session, int workers) {
    this.session = session;
    this.context = session.sparkContext();
    this.workers = workers;
  }

  Diagnosis examine() {
    Settings settings;
    try {
      settings = Settings.of(context.getConf(), session, Map.of());
    } catch (IllegalArgumentException wrong) {
      return new Diagnosis(
          List.of(new Finding(PROBLEM, "settings", String.valueOf(wrong.getMessage()))));
    }
    BackendChoice backend = settings.get(Settings.BACKEND);
    boolean needsGpus =
        backend == BackendChoice.NCCL || (backend == BackendChoice.AUTO && Slots.hasGpus(context));
    checkSparkSettings(context.getConf());
    try {
      int slots =
          new Slots(
                  context,
                  needsGpus && Slots.hasGpus(context),
                  settings.get(Settings.START_TIMEOUT))
              .awaitAll();
      add(
          workers > slots ? PROBLEM : OK,
          "slots",
          slots
              + " task slots"
              + (workers > slots
                  ? " are too few for "
                      + workers
                      + " workers, which must all run at once. Use fewer workers, or give Spark"
                      + " more executors, cores or GPUs"
                  : ""));
      Collection<Checkup> checkups = visitExecutors(settings, slots);
      checkups.forEach(checkup -> judge(checkup, needsGpus, backend));
      compareNccl(checkups, needsGpus);
      allReduce(Math.min(workers, slots));
    } catch (GradringException e) {
      add(PROBLEM, "cluster", String.valueOf(e.getMessage()));
    }
    return new Diagnosis(findings);
  }

  private void checkSparkSettings(SparkConf conf) {
    if (!context.isLocal() && conf.getBoolean("spark.dynamicAllocation.enabled", false)) {
      add(
          PROBLEM,
          "settings",
          "Spark refuses barrier stages under dynamic allocation. Set"
              + " spark.dynamicAllocation.enabled=false");
    }
    if (conf.getBoolean("spark.kryo.registrationRequired", false)
        && !conf.get("spark.kryo.registrator", "").contains("io.gradring")) {
      add(
          WARNING,
          "settings",
          "Kryo will refuse input that has to be shuffled. Add "
              + GradringRegistrator.class.getName()
              + " to spark.kryo.registrator");
    }
  }

  /**
   * Spark places tasks as it likes, so rounds of slower and slower ones go out until all have one.
   */
  private Collection<Checkup> visitExecutors(Settings settings, int slots) {
    int executors = Math.max(1, context.statusTracker().getExecutorInfos().length - 1);
    Map<String, Checkup> checkups = new TreeMap<>();
    for (int round = 0; round < ROUNDS && checkups.size() < executors; round++) {
      long pause = 200L * round;
      Future<List<byte[]>> job =
          JavaSparkContext.fromSparkContext(context)
              .parallelize(new ArrayList<>(Collections.nCopies(slots, 0)), slots)
              .map(
                  task -> {
                    Thread.sleep(pause);
                    return Records.encode(Checkup.take(settings));
                  })
              .collectAsync();
      for (byte[] encoded : await(job, settings.get(Settings.START_TIMEOUT))) {
        Checkup checkup = Records.decode(encoded, Checkup.class);
        checkups.put(checkup.executor(), checkup);
      }
    }
    if (checkups.size() < executors) {
      add(
          WARNING,
          "cluster",
          "only "
              + checkups.size()
              + " of "
              + executors
              + " executors took a task. Try again when other jobs have ended");
    }
    return checkups.values();
  }

  private static List<byte[]> await(Future<List<byte[]>> job, Limit limit) {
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

  private void judge(Checkup checkup, boolean needsGpus, BackendChoice backend) {
    String subject = "executor " + checkup.executor() + " on " + checkup.host();
    Level withoutGpus = needsGpus ? PROBLEM : WARNING;
    add(checkup.network().present() ? OK : PROBLEM, subject, checkup.network().text());
    if (!checkup.bridgeProblem().isEmpty()) {
      add(
          withoutGpus,
          subject,
          "no native bridge, so no GPUs, shared memory or vector loops: "
              + checkup.bridgeProblem()
              + ". Use a jar built on this kind of Linux host");
    }
    if (backend == BackendChoice.HOST) {
      return;
    }
    for (Part part : List.of(checkup.gpus().driver(), checkup.gpus().nccl())) {
      add(part.present() ? OK : withoutGpus, subject, part.text());
    }
    // Only the estimators need it.
    add(checkup.gpus().cublas().present() ? OK : WARNING, subject, checkup.gpus().cublas().text());
    boolean small = checkup.shmBytes() < AMPLE_SHM_BYTES;
    add(
        small ? WARNING : OK,
        subject,
        "/dev/shm holds "
            + Utils.bytesToString(checkup.shmBytes())
            + (small
                ? ", which is small for NCCL; the host backend does not use it. Give the container"
                    + " --shm-size=1g, or mount a memory volume there"
                : ""));
    if (checkup.gpus().driver().present() && !needsGpus && !context.master().startsWith("local")) {
      add(
          WARNING,
          subject,
          "it has GPUs, but Spark gives tasks none, so runs use the host backend. Set"
              + " spark.executor.resource.gpu.amount and a discovery script");
    }
  }

  private void compareNccl(Collection<Checkup> checkups, boolean needsGpus) {
    Map<String, List<String>> executors =
        checkups.stream()
            .filter(checkup -> checkup.gpus().nccl().present())
            .collect(
                Collectors.groupingBy(
                    checkup -> checkup.gpus().ncclVersion(),
                    TreeMap::new,
                    Collectors.mapping(Checkup::executor, Collectors.toList())));
    if (executors.size() > 1) {
      add(
          needsGpus ? PROBLEM : WARNING,
          "cluster",
          "the executors have different NCCL versions: "
              + executors
              + ". Install one everywhere, or name it in "
              + Settings.NCCL_LIBRARY.key());
    }
  }

  private void allReduce(int count) {
    Gradring<Object> run = Gradring.on(session).name("doctor");
    try {
      List<String> verdicts =
          (count > 0 ? run.workers(count) : run)
              .run(
                  (comm, none) -> {
                    Tensor values = comm.tensor(DataType.INT32, ELEMENTS);
                    int[] sums =
                        IntStream.range(0, ELEMENTS).map(i -> i % 1000 + comm.rank()).toArray();
                    values.copyFrom(sums);
                    comm.allReduce(values, Op.SUM);
                    values.copyTo(sums);
                    int size = comm.size();
                    if (IntStream.range(0, ELEMENTS)
                        .anyMatch(i -> sums[i] != i % 1000 * size + size * (size - 1) / 2)) {
                      throw new GradringException(
                          "the sum is wrong. Check this host's memory and network");
                    }
                    return comm.backend().name();
                  });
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

  private void add(Level level, String subject, String text) {
    findings.add(new Finding(level, subject, text));
  }
}
