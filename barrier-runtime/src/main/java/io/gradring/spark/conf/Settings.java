package io.gradring.spark.conf;

import io.gradring.Backend;
import io.gradring.affinity.NumaTopology;
import io.gradring.comm.AdasumForm;
import io.gradring.failure.Timeout;
import io.gradring.transport.mesh.MeshOptions.Transport;
import java.io.Serializable;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.commons.text.similarity.LevenshteinDistance;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * Every {@code spark.gradring.*} setting, and their values for one run. docs/settings.md says what
 * each means.
 */
public final class Settings implements Serializable {
  private static final long serialVersionUID = 1;
  private static final String PREFIX = "spark.gradring.";
  private static final String NCCL_VARIABLES = PREFIX + "nccl.env.";

  public record Ports(int first, int last) {
    static Ports parse(String text) {
      String[] ends = text.split("\\s*-\\s*", 2);
      Ports ports = new Ports(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1]));
      Setting.require(ports.first <= ports.last && ports.last <= 65_535);
      return ports;
    }
  }

  public static final Setting<Optional<Backend>> BACKEND =
      Setting.choiceOrAuto(PREFIX + "backend", Backend.class);
  public static final Setting<Integer> WORKERS = Setting.number(PREFIX + "workers", 0, 1_000_000);
  public static final Setting<Timeout> TIMEOUT = Setting.duration(PREFIX + "timeout", "10m");
  public static final Setting<Timeout> START_TIMEOUT =
      Setting.duration(PREFIX + "startTimeout", "2m");
  public static final Setting<Timeout> WARN_AFTER = Setting.duration(PREFIX + "warnAfter", "60s");
  public static final Setting<Integer> RETRIES = Setting.number(PREFIX + "retries", 2, 1000);
  public static final Setting<Integer> EXECUTOR_GPUS =
      Setting.number(PREFIX + "executor.gpus", 0, 1024);
  public static final Setting<String> GPU_DISCOVERY =
      Setting.text(PREFIX + "executor.discoveryScript");
  public static final Setting<Integer> EXECUTOR_CORES =
      Setting.number(PREFIX + "executor.cores", 0, 100_000);
  public static final Setting<Long> EXECUTOR_MEMORY = Setting.size(PREFIX + "executor.memory", "0");
  public static final Setting<Long> EXECUTOR_OVERHEAD =
      Setting.size(PREFIX + "executor.memoryOverhead", "0");
  public static final Setting<AdasumForm> ADASUM =
      Setting.choice(PREFIX + "adasum", AdasumForm.class);
  public static final Setting<Long> DATA_MEMORY = Setting.size(PREFIX + "dataMemory", "0");
  public static final Setting<AffinityMode> AFFINITY =
      Setting.choice(PREFIX + "affinity", AffinityMode.class);
  public static final Setting<ProgressMode> PROGRESS =
      Setting.choice(PREFIX + "progress", ProgressMode.class);
  public static final Setting<String> TIMELINE = Setting.text(PREFIX + "timeline");
  public static final Setting<String> INTERFACE = Setting.text(PREFIX + "network.interface");
  public static final Setting<Ports> PORTS =
      new Setting<>(PREFIX + "network.ports", "0", "a range such as 40000-40099", Ports::parse);
  static final Setting<Boolean> ALLOW_PLAINTEXT =
      Setting.flag(PREFIX + "network.allowPlaintext", false);
  public static final Setting<Transport> TRANSPORT =
      Setting.choice(PREFIX + "host.transport", Transport.class);
  static final Setting<Integer> SOCKETS = Setting.number(PREFIX + "host.socketsPerPeer", 0, 16);
  static final Setting<Long> SHARED_MEMORY = Setting.size(PREFIX + "host.sharedMemory", "1t");
  public static final Setting<String> NCCL_LIBRARY = Setting.text(PREFIX + "nccl.library");
  static final Setting<String> CUBLAS_LIBRARY = Setting.text(PREFIX + "cublas.library");
  static final Setting<Boolean> BLOCKING_LAUNCH =
      Setting.flag(PREFIX + "nccl.blockingLaunch", true);
  private static final Setting<String> NCCL_VARIABLE = Setting.text(NCCL_VARIABLES + "NCCL_*");

  /** All settings, in the order of the table in docs/settings.md. */
  public static final List<Setting<?>> ALL =
      List.of(
          BACKEND,
          WORKERS,
          TIMEOUT,
          START_TIMEOUT,
          WARN_AFTER,
          RETRIES,
          EXECUTOR_GPUS,
          GPU_DISCOVERY,
          EXECUTOR_CORES,
          EXECUTOR_MEMORY,
          EXECUTOR_OVERHEAD,
          ADASUM,
          DATA_MEMORY,
          AFFINITY,
          PROGRESS,
          TIMELINE,
          INTERFACE,
          PORTS,
          ALLOW_PLAINTEXT,
          TRANSPORT,
          SOCKETS,
          SHARED_MEMORY,
          NCCL_LIBRARY,
          CUBLAS_LIBRARY,
          BLOCKING_LAUNCH,
          NCCL_VARIABLE);

  private static final List<String> RPC_ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");

  private final TreeMap<String, String> values = new TreeMap<>();

  private final String python;

  /** The setting by which Spark encrypts its RPC, or empty. */
  private final String encryption;

  /** Found on the driver, so that all ranks have the same answer. */
  private final boolean allOnOneNumaNode;

  /** Stays on the driver. */
  private final transient @Nullable SparkSession session;

  private Settings(SparkConf conf, @Nullable SparkSession session) {
    this.session = session;
    python = conf.get("spark.pyspark.python", System.getenv().getOrDefault("PYSPARK_PYTHON", ""));
    encryption =
        RPC_ENCRYPTION.stream().filter(key -> conf.getBoolean(key, false)).findFirst().orElse("");
    allOnOneNumaNode =
        conf.get("spark.master", "").startsWith("local")
            && !NumaTopology.ofThisMachine().hasSeveralNodes();
  }

  /** Checks the application's settings, and refuses a wrong one. */
  public static Settings of(SparkConf conf) {
    return of(conf, null, Map.of());
  }

  /** The session's settings win over the application's, and the run's over both. */
  public static Settings of(
      SparkConf conf, @Nullable SparkSession session, Map<String, String> overrides) {
    Settings settings = new Settings(conf, session);
    for (Tuple2<String, String> entry : conf.getAll()) {
      settings.take(entry);
    }
    if (session != null) {
      for (var entries = session.conf().getAll().iterator(); entries.hasNext(); ) {
        settings.take(entries.next());
      }
    }
    settings.values.putAll(overrides);
    settings.values.forEach(Settings::check);
    return settings;
  }

  public static void check(String key, String value) {
    if (key.startsWith(NCCL_VARIABLES)
        && key.substring(NCCL_VARIABLES.length()).matches("NCCL_\\w+")) {
      return;
    }
    ALL.stream()
        .filter(setting -> setting.key().equals(key))
        .findFirst()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "Cannot set "
                        + key
                        + ": there is no such setting. Did you mean "
                        + nearest(key)
                        + "?"))
        .parse(value);
  }

  public <V> V get(Setting<V> setting) {
    return setting.parse(values.getOrDefault(setting.key(), setting.defaultText()));
  }

  /**
   * On the driver: what the run's files are opened with, as Spark SQL's own are. Open them with
   * {@code FileSystem.newInstance}, since Hadoop's cache keeps the first credentials that it saw.
   */
  public Configuration hadoopConf(SparkContext context) {
    return session == null ? context.hadoopConfiguration() : session.sessionState().newHadoopConf();
  }

  /** Whether ranks spend a round of the rendezvous on choosing their NUMA nodes. */
  public boolean mayBindRanks() {
    return get(AFFINITY) == AffinityMode.AUTO && !allOnOneNumaNode;
  }

  /** Links are encrypted wherever Spark's own are. */
  public boolean encryptsLinks() {
    return !encryption.isEmpty();
  }

  /** Why NCCL and Gloo may not cross hosts, if they may not. */
  public Optional<String> refusalOfPlaintext() {
    return encryptsLinks() && !get(ALLOW_PLAINTEXT)
        ? Optional.of(
            "it would cross hosts in the clear, and "
                + encryption
                + " asks for encryption. If the network is safe, set "
                + ALLOW_PLAINTEXT.key()
                + "=true. Or use what Gradring encrypts: "
                + BACKEND.key()
                + "=host, and in Python the backend gradring on CPU tensors")
        : Optional.empty();
  }

  /** The application's Python interpreter, or empty. */
  String python() {
    return python;
  }

  public Map<String, String> ncclEnvironment() {
    return values.keySet().stream()
        .filter(key -> key.startsWith(NCCL_VARIABLES))
        .collect(Collectors.toMap(key -> key.substring(NCCL_VARIABLES.length()), values::get));
  }

  private void take(Tuple2<String, String> entry) {
    if (entry._1().toLowerCase(Locale.ROOT).startsWith(PREFIX)) {
      values.put(entry._1(), entry._2());
    }
  }

  private static String nearest(String key) {
    if (key.contains("NCCL_")) {
      return NCCL_VARIABLES + key.substring(key.indexOf("NCCL_"));
    }
    String typed = key.toLowerCase(Locale.ROOT);
    String lastWord = "." + typed.substring(typed.lastIndexOf('.') + 1);
    Comparator<String> byLastWord =
        Comparator.comparing(known -> !known.toLowerCase(Locale.ROOT).endsWith(lastWord));
    return ALL.stream()
        .map(Setting::key)
        .min(
            byLastWord.thenComparing(
                known ->
                    LevenshteinDistance.getDefaultInstance()
                        .apply(typed, known.toLowerCase(Locale.ROOT))))
        .orElseThrow();
  }
}
