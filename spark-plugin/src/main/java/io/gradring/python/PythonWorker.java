package io.gradring.python;

import io.gradring.GradringException;
import io.gradring.bridge.NativeLibrary;
import io.gradring.comm.InternalCommunicator;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.ml.rows.storage.SpillFile;
import io.gradring.python.rank.CheckpointService;
import io.gradring.python.rank.CommandServer;
import io.gradring.python.rank.GpuCallService;
import io.gradring.python.rank.MessageService;
import io.gradring.python.rank.PythonProcess;
import io.gradring.python.rank.RankEnvironment;
import io.gradring.python.rank.RankService;
import io.gradring.python.rank.SnapshotService;
import io.gradring.python.rows.RowService;
import io.gradring.spark.conf.Settings;
import io.gradring.spark.executor.RankWorker;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.Partition;
import org.apache.spark.SparkEnv;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** The JVM's half of a Python rank. It makes the calls, so the checks and deadlines are its own. */
final class PythonWorker implements RankWorker<byte[], byte[]> {

  private static final long serialVersionUID = 1;

  private final RDD<?> supervisor;
  private final Partition partition;
  private final List<StructType> schemas;
  private final Settings settings;
  private final @Nullable String gpu;

  /** {@code supervisor} is a PySpark RDD whose one partition runs the user's function. */
  PythonWorker(RDD<?> supervisor, List<StructType> schemas, Settings settings) {
    this(supervisor, supervisor.partitions()[0], schemas, settings, null);
  }

  private PythonWorker(
      RDD<?> supervisor,
      Partition partition,
      List<StructType> schemas,
      Settings settings,
      @Nullable String gpu) {
    this.supervisor = supervisor;
    this.partition = partition;
    this.schemas = schemas;
    this.settings = settings;
    this.gpu = gpu;
  }

  @Override
  public Optional<RankWorker<byte[], byte[]>> takeGpu(String assignedGpu) {
    return Optional.of(new PythonWorker(supervisor, partition, schemas, settings, assignedGpu));
  }

  @Override
  public byte[] run(InternalCommunicator comm, Iterator<byte[]> rows) throws IOException {
    Optional<String> problem = NativeLibrary.problem();
    if (problem.isPresent()) {
      throw new GradringException(
          "Python workers share memory through the native bridge, on Linux: " + problem.get());
    }
    GpuCallService gpuCalls = new GpuCallService(comm, settings.get(Settings.TIMEOUT));
    try (gpuCalls;
        SocketChannel masterPort = SocketChannel.open();
        CommandServer server =
            new CommandServer(comm, environment(comm, masterPort), services(comm, rows, gpuCalls));
        PythonProcess process = new PythonProcess(comm.health(), settings, gpuCalls)) {
      process.run(supervisor, partition, server);
      // Python has sent its result to the driver.
      return new byte[0];
    }
  }

  private Map<String, RankService> services(
      InternalCommunicator comm, Iterator<byte[]> rows, GpuCallService gpuCalls) {
    return Map.of(
        "start",
        request -> awaitAllProcesses(comm.health()),
        "driver",
        request -> comm.health().supervisor().request(request),
        "gpuCalls",
        gpuCalls,
        "messages",
        new MessageService(comm),
        "rows",
        new RowService(comm, rows, schemas),
        CheckpointService.NAME,
        new CheckpointService(comm),
        SnapshotService.NAME,
        new SnapshotService(comm));
  }

  /** Waits here, so that a process that imports slowly misses no collective's deadline. */
  private static byte[] awaitAllProcesses(RankHealth health) {
    try {
      health.supervisor().awaitAllRanks();
      return new byte[0];
    } catch (RankFailure failure) {
      throw health.fail("The start of Python", failure);
    }
  }

  /** Each rank poses as a node of its own, as under PySpark's TorchDistributor. */
  private RankEnvironment environment(InternalCommunicator comm, SocketChannel masterPort)
      throws IOException {
    // Bound but not listening: the system gives the port to nobody else, and PyTorch can take it.
    masterPort.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(null);
    String own =
        masterPort.socket().getLocalPort()
            + " "
            + SparkEnv.get().blockManager().blockManagerId().host();
    String[] master = comm.broadcastObject(own, 0).split(" ", 2);
    Map<String, String> variables = new HashMap<>(settings.ncclEnvironment());
    variables.put("MASTER_PORT", master[0]);
    variables.put("MASTER_ADDR", master[1]);
    variables.put("WORLD_SIZE", Integer.toString(comm.size()));
    variables.put("LOCAL_RANK", "0");
    variables.put("LOCAL_WORLD_SIZE", "1");
    for (String name : List.of("RANK", "NODE_RANK", "GROUP_RANK")) {
      variables.put(name, Integer.toString(comm.rank()));
    }
    String thread = Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString();
    return new RankEnvironment(
        ProcessHandle.current().pid(),
        Integer.parseInt(thread),
        gpu,
        settings.get(Settings.TIMEOUT).duration().toMillis(),
        settings.get(Settings.DATA_MEMORY),
        SpillFile.isEncrypted(),
        settings.refusalOfPlaintext().filter(any -> comm.localSize() < comm.size()).orElse(null),
        variables);
  }
}
