package io.gradring.cli.option;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.Backend;
import io.gradring.plugin.GradringPlugin;
import io.gradring.spark.Gradring;
import io.gradring.spark.conf.Backends;
import io.gradring.spark.conf.Settings;
import java.io.PrintWriter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.SparkHadoopUtil;
import org.apache.spark.serializer.KryoRegistrator;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Help.Visibility;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The flags that every command takes, and the Spark session that they configure. */
public final class RunOptions {
  private static final String REGISTRATORS = "spark.kryo.registrator";
  private static final int MAX_DEFAULT_CORES = 4;
  private static final long MAX_BYTES_UNOPTIMISED = 1 << 27;

  @Spec(Spec.Target.MIXEE)
  @SuppressWarnings("NullAway.Init") // Injected.
  private CommandSpec command;

  @Option(
      names = "--workers",
      paramLabel = "N",
      description =
          "Ranks. Default: one for each GPU, else for each task slot (on this machine, up to 4)."
              + " Training takes fewer for small data.")
  private @Nullable Integer workers;

  @Option(
      names = "--master",
      paramLabel = "URL",
      description = "Run on this cluster, through your spark-submit. Default: on this machine.")
  private @Nullable String master;

  @Option(
      names = "--conf",
      paramLabel = "KEY=VALUE",
      showDefaultValue = Visibility.NEVER,
      description = "A Spark or Gradring setting. May be repeated.")
  private Map<String, String> settings = new LinkedHashMap<>();

  @Option(names = "--json", description = "Print the result as one JSON document.")
  private boolean json;

  private final Class<? extends KryoRegistrator> registrator;

  /** {@code registrator} registers with Kryo all that the command sends through Spark. */
  public RunOptions(Class<? extends KryoRegistrator> registrator) {
    this.registrator = registrator;
  }

  public void require(boolean valid, String otherwise) {
    if (!valid) {
      throw new ParameterException(command.commandLine(), otherwise);
    }
  }

  /** Fails with a usage error if any flag that {@code group} declares was given. */
  public void refuse(Object group, String chosen) {
    refuse(group, chosen, Set.of());
  }

  public void refuse(Object group, String chosen, Set<String> allowed) {
    for (OptionSpec flag : CommandSpec.forAnnotatedObject(group).options()) {
      String name = flag.longestName();
      require(
          allowed.contains(name) || !command.commandLine().getParseResult().hasMatchedOption(name),
          name + " does not apply to " + chosen);
    }
  }

  /** The Hadoop settings for the driver's own reading, before Spark starts. */
  public Configuration hadoop() {
    return SparkHadoopUtil.get().newConfiguration(conf());
  }

  /** Refuses wrong options before anything slow has started. */
  private SparkConf conf() {
    require(workers == null || workers > 0, "--workers must be at least 1");
    SparkConf conf = new SparkConf().setIfMissing("spark.plugins", GradringPlugin.class.getName());
    settings.forEach(conf::set);
    conf.set(REGISTRATORS, registrator.getName() + "," + conf.get(REGISTRATORS, ""));
    try {
      Settings.of(conf);
    } catch (IllegalArgumentException e) {
      throw new ParameterException(command.commandLine(), e.getMessage(), e);
    }
    if (master != null) {
      conf.setMaster(master);
    } else if (isOnThisMachine()) {
      useThisMachine(conf);
    }
    return conf.setAppName(command.qualifiedName());
  }

  /**
   * Turns the executors' optimising JIT compiler off when the ranks use every core of this machine.
   * It would spend seconds on Spark's classes, taking cores from ranks that run native code anyway.
   */
  public SparkConf confForNativeWork() {
    SparkConf conf = conf();
    return isOnThisMachine() && executorsHere(conf) >= Runtime.getRuntime().availableProcessors()
        ? conf.setIfMissing("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1")
        : conf;
  }

  /**
   * For a command that parses so many bytes and then computes. On this machine its workers are
   * threads of this JVM, unless they need executors: for GPUs, or for the user's settings of those.
   */
  public SparkConf confToParse(long bytes) {
    // Parsing runs in Java, and so pays for the optimising compiler once there is enough of it.
    SparkConf conf = bytes > MAX_BYTES_UNOPTIMISED ? conf() : confForNativeWork();
    boolean onHost =
        Settings.of(conf)
            .get(Settings.BACKEND)
            .map(Backend.HOST::equals)
            .orElseGet(() -> Backends.visibleGpus() == 0);
    return isOnThisMachine()
            && onHost
            && settings.keySet().stream().noneMatch(key -> key.startsWith("spark.executor."))
        ? conf.setMaster("local[" + executorsHere(conf) + "]")
        : conf;
  }

  public SparkSession startSpark() {
    return SparkSession.builder().config(conf()).getOrCreate();
  }

  public <T> Gradring<T> sized(Gradring<T> run) {
    return workers == null ? run : run.workers(workers);
  }

  /** The number of ranks, or 0 to let Gradring choose. */
  public int workers() {
    return workers == null ? 0 : workers;
  }

  /** Standard error, for progress, so that standard output holds only the result. */
  public PrintWriter err() {
    return command.commandLine().getErr();
  }

  public void print(Object result, String text) throws JsonProcessingException {
    command
        .commandLine()
        .getOut()
        .println(
            json
                ? new ObjectMapper().writerWithDefaultPrettyPrinter().writeValueAsString(result)
                : text);
  }

  private boolean isOnThisMachine() {
    return master == null
        && !settings.containsKey("spark.master")
        && !new SparkConf().contains("spark.master");
  }

  private int executorsHere(SparkConf conf) {
    int named = workers != null ? workers : Settings.of(conf).get(Settings.WORKERS);
    int cores = Math.min(Runtime.getRuntime().availableProcessors(), MAX_DEFAULT_CORES);
    return named > 0 ? named : Math.max(cores, Backends.visibleGpus());
  }

  /**
   * One executor JVM for each worker, reachable from this machine alone. Its other users lack the
   * secret, and so cannot have the master run their code.
   */
  private void useThisMachine(SparkConf conf) {
    conf.setIfMissing("spark.executor.memory", "1g")
        .setIfMissing("spark.ui.enabled", "false")
        .setIfMissing("spark.authenticate", "true")
        .setIfMissing("spark.authenticate.secret", UUID.randomUUID().toString())
        .setMaster(
            "local-cluster["
                + executorsHere(conf)
                + ",1,"
                + conf.getSizeAsMb("spark.executor.memory")
                + "]");
  }
}
