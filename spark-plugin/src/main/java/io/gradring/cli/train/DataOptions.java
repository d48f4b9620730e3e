package io.gradring.cli.train;

import io.gradring.cli.io.GeneratedData;
import io.gradring.cli.io.IdxFolder;
import io.gradring.cli.io.TableOptions;
import io.gradring.cli.io.TrainingDataReader;
import io.gradring.cli.io.table.Table;
import io.gradring.cli.option.RunOptions;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code --data} flag, and the choice of a reader for it. */
final class DataOptions {
  @Option(
      names = "--data",
      paramLabel = "PATH",
      description =
          "A CSV, Parquet, ORC or LIBSVM file, a folder of such parts, or the folder of"
              + " Fashion-MNIST's or MNIST's four files. Default: a small generated set.")
  private @Nullable String data;

  @Mixin private TableOptions files = new TableOptions();

  boolean isZeroBased() {
    return files.isZeroBased();
  }

  /** Runs the checks that need no executors, so that bad input fails before Spark starts. */
  TrainingDataReader open(
      ModelOptions model,
      boolean encodes,
      Table.Reading reading,
      RunOptions options,
      Configuration hadoop)
      throws IOException {
    if (data == null) {
      options.refuse(new TableOptions(), "the generated set; give --data");
      options.err().println("No --data: training on a small generated set.");
      return TrainingDataReader.of(new GeneratedData(model.takesTwoClasses() ? 2 : 10));
    }
    options.require(!data.isEmpty(), "--data needs the name of a file or folder");
    if (IdxFolder.isAt(data, hadoop)) {
      options.refuse(new TableOptions(), "a folder of IDX files");
      return TrainingDataReader.of(IdxFolder.open(data, hadoop));
    }
    files.check(options, encodes, PerceptronOptions.MAX_WEIGHTS);
    return files.open(data, model.target(), encodes, reading, options, hadoop);
  }
}
