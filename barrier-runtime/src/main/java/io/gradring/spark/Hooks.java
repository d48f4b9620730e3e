package io.gradring.spark;

import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;

/** Internal. What Gradring's own plugin, commands and estimators need beyond the public API. */
public final class Hooks {
  private static final long LEAST_OVERHEAD_MIB = 384;

  private Hooks() {}

  /** Refuses a wrong {@code spark.gradring.*} setting. */
  public static void checkSettings(SparkConf conf) {
    Settings.of(conf);
  }

  /** Call it before the executors start. */
  public static void shipJarForPlugin(SparkContext context) {
    OwnJar.ship(context);
  }

  /** A run, under the session's settings, whose input's elements are large. */
  public static <T> Gradring<T> onBlocks(SparkSession session, JavaRDD<T> blocks) {
    return new Gradring<>(session.sparkContext(), session, count -> Dealer.deal(blocks, count, 1));
  }

  /** The bytes of rows that a rank may keep in memory, or 0 to let it look at its machine. */
  public static long dataMemory(SparkSession session) {
    SparkConf conf = session.sparkContext().getConf();
    long asked = Settings.of(conf, session, Map.of()).get(Settings.DATA_MEMORY);
    if (asked > 0
        || !conf.get("spark.master").equals("yarn")
        || Slots.hasGpus(session.sparkContext())) {
      return asked;
    }
    // YARN kills an executor past a limit that the executor itself cannot see.
    double share =
        conf.getDouble("spark.executor.memoryOverheadFactor", 0.1)
            * (double) conf.getSizeAsMb("spark.executor.memory", "1g");
    String overhead =
        conf.get(
            "spark.executor.memoryOverhead",
            Long.toString(Math.max(LEAST_OVERHEAD_MIB, (long) share)));
    int ranks =
        Math.max(1, conf.getInt("spark.executor.cores", 1) / conf.getInt("spark.task.cpus", 1));
    return (JavaUtils.byteStringAsMb(overhead) << 20) / 2 / ranks;
  }
}
