package io.gradring.cli;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code --data}, and the reader that suits it. */
final class DataOptions {
  /** The part of reading that needs executors. */
  interface Opened {
    TrainingData read(SparkSession spark) throws IOException;
  }

  @Option(
      names = "--data",
      paramLabel = "PATH",
      description =
          "A CSV or LIBSVM file, a folder of such parts, or the folder of Fashion-MNIST's or"
              + " MNIST's four files. Default: a small generated set.")
  private @Nullable String data;

  @Mixin private FileOptions files = new FileOptions();

  /** Finds what can be found wrong before Spark has started. */
  Opened open(ModelKind kind, RunOptions options, Configuration hadoop) throws IOException {
    if (data == null) {
      options.refuse(new FileOptions(), "the generated set; give --data");
      options.err().println("No --data: training on a small generated set.");
      return spark -> new GeneratedData(kind == ModelKind.SVC ? 2 : 10);
    }
    options.require(!data.isEmpty(), "--data needs the name of a file or folder");
    if (IdxFolder.isAt(data, hadoop)) {
      options.refuse(new FileOptions(), "a folder of IDX files");
      IdxFolder folder = IdxFolder.open(data, hadoop);
      return spark -> folder;
    }
    files.check(options);
    Lines.Source source = files.source(hadoop);
    TextFiles train = TextFiles.list("--data", data, source);
    TextFiles test =
        files.testData == null ? null : TextFiles.list("--test-data", files.testData, source);
    TextFormat format = files.format(train.sample(), options::refuse);
    return spark -> {
      TextData read = new TextData(spark, format, train, test, kind.classifies());
      options.err().println(read.describe() + ".");
      return read;
    };
  }
}
