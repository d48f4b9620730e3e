package io.gradring.testing.spark;

import io.gradring.testing.Tools;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** An installed Spark, on the newest Java that it supports. */
public enum Distribution {
  SPARK_3_5_SCALA_2_12("spark-3.5-scala-2.12", "2.12", 17),
  SPARK_3_5_SCALA_2_13("spark-3.5-scala-2.13", "2.13", 17),
  SPARK_4_0_0("spark-4.0", "2.13", 21),
  SPARK_4_1("spark-4.1", "2.13", 21),
  SPARK_4_3("spark-4.3", "2.13", 25);

  public final int java;
  private final String folder;
  private final String scala;

  Distribution(String folder, String scala, int java) {
    this.folder = folder;
    this.scala = scala;
    this.java = java;
  }

  /** Such as 3.5. */
  public String version() {
    return folder.split("-", -1)[1];
  }

  public Path home() {
    return Tools.path(folder);
  }

  public String program(String name) {
    return home().resolve("bin/" + name).toString();
  }

  public Map<String, String> environment() {
    Map<String, String> environment = new HashMap<>();
    environment.put(
        "JAVA_HOME",
        java == 17
            ? System.getProperty("java.home")
            : Tools.path("java-" + java + "/lib/jvm").toString());
    environment.put("SPARK_HOME", home().toString());
    environment.put("SPARK_SCALA_VERSION", scala);
    environment.put("PYSPARK_PYTHON", Tools.python());
    environment.put("LD_LIBRARY_PATH", "");
    environment.put(
        "JAVA_TOOL_OPTIONS",
        "%s -XX:SharedArchiveFile=%s"
            .formatted(
                System.getenv().getOrDefault("JAVA_TOOL_OPTIONS", ""),
                home().resolve("classes.jsa")));
    return environment;
  }
}
