package io.gradring.cli;

import io.gradring.cli.option.RunOptions;
import io.gradring.spark.Diagnosis;
import io.gradring.spark.Gradring;
import io.gradring.spark.GradringRegistrator;
import java.io.IOException;
import java.util.concurrent.Callable;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;

@Command(
    name = "doctor",
    description = "Check every executor and the settings, and try an allreduce.")
final class DoctorCommand implements Callable<Integer> {
  @Mixin private RunOptions options = new RunOptions(GradringRegistrator.class);

  @Override
  public Integer call() throws IOException {
    try (SparkSession spark = options.startSpark()) {
      Diagnosis diagnosis = Gradring.doctor(spark, options.workers());
      options.print(diagnosis, diagnosis.toString());
      return diagnosis.isHealthy() ? ExitCode.OK : ExitCode.SOFTWARE;
    }
  }
}
