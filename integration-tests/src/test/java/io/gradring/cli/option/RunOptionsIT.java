package io.gradring.cli.option;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.cli.Main;
import java.util.List;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;

class RunOptionsIT {
  private static final String JVM_OPTIONS = "spark.executor.extraJavaOptions";
  private static final String EVERY_CORE =
      "--workers=" + Runtime.getRuntime().availableProcessors();

  @Test
  void trainTurnsTheOptimisingCompilerOffOnlyWhereItsWorkersFillThisMachine() {
    assertThat(executorOptions("train", EVERY_CORE)).isEqualTo("-XX:TieredStopAtLevel=1");
    assertThat(executorOptions("train", EVERY_CORE, "--master=yarn")).isEmpty();
  }

  @Test
  void keepsTheUsersOwnOptionsHoweverTheyAreGiven() {
    assertThat(executorOptions("train", EVERY_CORE, "--conf=" + JVM_OPTIONS + "=-Xss2m"))
        .isEqualTo("-Xss2m");
    System.setProperty(JVM_OPTIONS, "-Xss3m");
    try {
      assertThat(executorOptions("train", EVERY_CORE)).isEqualTo("-Xss3m");
    } finally {
      System.clearProperty(JVM_OPTIONS);
    }
  }

  @Test
  void startsAnExecutorForEachWorkerThatTheFlagOrElseTheSettingNames() {
    String setting = "--conf=spark.gradring.workers=7";

    assertThat(conf("train", setting).get("spark.master")).startsWith("local-cluster[7,");
    assertThat(conf("train", setting, "--workers=5").get("spark.master"))
        .startsWith("local-cluster[5,");
  }

  @Test
  void trainStartsExecutorsOnlyForGpusOrForSettingsOfThem() {
    String host = "--conf=spark.gradring.backend=host";
    assertThat(options("train", host, "--workers=3").confToParse(0).get("spark.master"))
        .isEqualTo("local[3]");
    for (String needs : List.of("spark.gradring.backend=nccl", "spark.executor.memory=2g")) {
      assertThat(options("train", host, "--conf=" + needs).confToParse(0).get("spark.master"))
          .startsWith("local-cluster[");
    }
  }

  @Test
  void itsOwnMasterAsksForASecretThatIsNewEachTime() {
    String secret = "spark.authenticate.secret";
    assertThat(conf("train").get("spark.authenticate")).isEqualTo("true");
    assertThat(conf("train").get(secret)).isNotEqualTo(conf("train").get(secret));
    assertThat(conf("train", "--master=yarn").contains(secret)).isFalse();
  }

  private static String executorOptions(String... arguments) {
    return conf(arguments).get(JVM_OPTIONS, "");
  }

  private static SparkConf conf(String... arguments) {
    return options(arguments).confForNativeWork();
  }

  private static RunOptions options(String... arguments) {
    var command = Main.parser().parseArgs(arguments).subcommand().commandSpec();
    return (RunOptions) command.mixins().get("options").userObject();
  }
}
