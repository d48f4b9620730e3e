package io.gradring.testing.spark;

import io.gradring.testing.Project;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Spark sessions for tests. A JVM holds one at a time. */
public final class Sessions {
  private Sessions() {}

  public static SparkConf local(int slots) {
    return new SparkConf(false)
        .setMaster("local[" + slots + "]")
        .setAppName("test")
        .set("spark.ui.enabled", "false")
        .set(
            "spark.sql.warehouse.dir",
            Project.path("integration-tests/target/warehouse").toString());
  }

  /** Executor JVMs of one core each, which get Gradring only as the packaged jar. */
  public static SparkConf executors(int count) {
    return local(1)
        .setMaster("local-cluster[" + count + ",1,1024]")
        .set("spark.executor.extraClassPath", Project.classPath());
  }

  /** One host whose GPUs Spark hands out, each to an executor JVM of its own. */
  public static SparkConf executorsWithGpus(List<String> addresses) throws IOException {
    return withGpus(executors(1), addresses)
        .setMaster("local-cluster[1," + addresses.size() + "," + 1024 * addresses.size() + "]")
        .set("spark.executor.cores", "1");
  }

  /** Every one of Spark's workers finds these GPUs. */
  public static SparkConf withGpus(SparkConf conf, List<String> addresses) throws IOException {
    Path script =
        Files.createTempFile(
            Project.path("integration-tests/target"),
            "gpus",
            ".sh",
            PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    String list = addresses.stream().collect(Collectors.joining("\",\"", "[\"", "\"]"));
    Files.writeString(
        script, "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": " + list + "}'\n");
    return conf.set("spark.worker.resource.gpu.discoveryScript", script.toString())
        .set("spark.worker.resource.gpu.amount", Integer.toString(addresses.size()))
        .set("spark.executor.resource.gpu.amount", "1")
        .set("spark.task.resource.gpu.amount", "1");
  }

  public static SparkConf withKryo(SparkConf conf, boolean kryo) {
    return kryo ? conf.set("spark.serializer", "org.apache.spark.serializer.KryoSerializer") : conf;
  }

  public static SparkSession start(SparkConf conf) {
    return SparkSession.builder().config(conf).getOrCreate();
  }
}
