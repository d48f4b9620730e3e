package io.gradring.cli.option;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.cli.Main;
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
    var command = Main.parser().parseArgs(arguments).subcommand().commandSpec();
    RunOptions options = (RunOptions) command.mixins().get("options").userObject();
    return options.confForNativeWork();
  }
}
