package io.gradring.cli.bench;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.cli.option.RunOptions;
import io.gradring.spark.Gradring;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.apache.commons.lang3.EnumUtils;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

@Command(
    name = "bench",
    description = "Time a collective over a range of sizes, in the terms of nccl-tests.")
public final class BenchCommand implements Callable<Integer> {
  /** nccl-tests' names, where they differ from ours. */
  private static final Map<String, String> ALIASES =
      Map.of(
          "float", "float32", "double", "float64", "half", "float16", "avg", "average", "prod",
          "product");

  static final class SizeConverter implements ITypeConverter<Long> {
    @Override
    public Long convert(String text) {
      try {
        return JavaUtils.byteStringAsBytes(text);
      } catch (IllegalArgumentException e) {
        throw new TypeConversionException("'" + text + "' is not a size such as 8, 64k or 128M");
      }
    }
  }

  @Option(
      names = {"-o", "--op"},
      paramLabel = "NAME",
      split = ",",
      defaultValue = "allreduce,sum",
      description =
          "A reduction (sum, avg, min, max, prod), a collective (allreduce, broadcast, reduce,"
              + " allgather, reducescatter, alltoall, sendrecv), or one of each.")
  private List<String> operations = List.of();

  @Option(
      names = {"-d", "--type"},
      paramLabel = "NAME",
      description = "int8, uint8, int32, int64, half, bfloat16, float or double.")
  private String type = "float";

  @Option(
      names = {"-b", "--min-bytes"},
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "The first size.")
  private long minBytes = 8;

  @Option(
      names = {"-e", "--max-bytes"},
      paramLabel = "SIZE",
      converter = SizeConverter.class,
      description = "The largest size.")
  private long maxBytes = 32 << 20;

  @Option(
      names = {"-f", "--factor"},
      paramLabel = "N",
      description = "From one size to the next.")
  private int factor = 2;

  @Option(
      names = {"-n", "--iters"},
      paramLabel = "N",
      description = "Calls in each of 15 timed batches; 0 is as many as take 10 ms.")
  private int iterations;

  @Option(
      names = "--array",
      description = "Use a Java float[] in place of a tensor, for allreduce and broadcast.")
  private boolean onArray;

  @Option(
      names = "--rewrite",
      description =
          "Rewrite the input before each call, as training does, and time the call alone.")
  private boolean rewrites;

  @Mixin private RunOptions options = new RunOptions(BenchRegistrator.class);

  @Override
  public Integer call() throws IOException {
    CollectiveBenchmark benchmark = benchmark();
    try (SparkSession spark = options.startSpark()) {
      CollectiveBenchmark.BenchReport report =
          options
              .sized(Gradring.on(spark))
              .run(
                  (communicator, none) -> {
                    benchmark.compile(communicator);
                    return benchmark.run(communicator);
                  })
              .get(0);
      options.print(report, table(report));
      return wrong(report) == 0 ? ExitCode.OK : ExitCode.SOFTWARE;
    }
  }

  private CollectiveBenchmark benchmark() {
    BenchCollective collective = BenchCollective.ALLREDUCE;
    Op op = Op.SUM;
    for (String name : operations) {
      BenchCollective named = EnumUtils.getEnumIgnoreCase(BenchCollective.class, canonical(name));
      Op reduction = EnumUtils.getEnumIgnoreCase(Op.class, canonical(name));
      options.require(
          named != null || (reduction != null && reduction != Op.ADASUM),
          "--op has no '" + name + "'");
      collective = Objects.requireNonNullElse(named, collective);
      op = Objects.requireNonNullElse(reduction, op);
    }
    DataType dataType = EnumUtils.getEnumIgnoreCase(DataType.class, canonical(type));
    options.require(dataType != null, "--type has no '" + type + "'");
    options.require(minBytes <= maxBytes, "--min-bytes is above --max-bytes, which is " + maxBytes);
    options.require(factor > 1, "--factor must be at least 2");
    options.require(iterations >= 0, "--iters must not be negative");
    options.require(
        !onArray
            || (dataType == DataType.FLOAT32
                && maxBytes < 8L << 30
                && (collective == BenchCollective.ALLREDUCE
                    || collective == BenchCollective.BROADCAST)),
        "--array is for allreduce and broadcast of float, under 8g");
    List<Long> sizes = new ArrayList<>(List.of(minBytes));
    for (long size = Math.max(1, minBytes); size <= maxBytes / factor; size *= factor) {
      sizes.add(size * factor);
    }
    return new CollectiveBenchmark(collective, dataType, op, onArray, rewrites, sizes, iterations);
  }

  private static String canonical(String name) {
    String plain = name.toLowerCase(Locale.ROOT).replaceAll("[-_]", "");
    return ALIASES.getOrDefault(plain, plain);
  }

  private static long wrong(CollectiveBenchmark.BenchReport report) {
    return report.results().stream().mapToLong(CollectiveBenchmark.Measurement::wrong).sum();
  }

  private static String table(CollectiveBenchmark.BenchReport report) {
    BenchCollective collective = report.collective();
    StringBuilder table = new StringBuilder();
    table.append(
        format(
            "# %s on %d workers, %s backend, %s%n#%n",
            lower(collective),
            report.workers(),
            report.backend(),
            collective.isInPlace() ? "in-place" : "out-of-place"));
    String heading = "#%11s %13s %9s %8s %5s %11s %8s %8s %7s%n";
    table.append(
        format(
            heading, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong"));
    table.append(format(heading, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", ""));
    for (CollectiveBenchmark.Measurement row : report.results()) {
      table.append(
          format(
              "%12d %13d %9s %8s %5d %11.2f %8.2f %8.2f %7d%n",
              row.bytes(),
              row.count(),
              lower(report.type()),
              collective.reduces() ? lower(report.op()) : "none",
              collective.hasRoot() ? BenchCollective.ROOT : -1,
              row.microseconds(),
              row.algbw(),
              row.busbw(),
              row.wrong()));
    }
    table.append(
        format(
            "# Out of bounds values : %d %s%n",
            wrong(report), wrong(report) == 0 ? "OK" : "FAILED"));
    return table
        .append(
            format(
                "# Avg bus bandwidth    : %.4f",
                report.results().stream()
                    .mapToDouble(CollectiveBenchmark.Measurement::busbw)
                    .average()
                    .orElse(0)))
        .toString();
  }

  private static String lower(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }

  @SuppressWarnings("AnnotateFormatMethod")
  private static String format(String pattern, Object... values) {
    return String.format(Locale.ROOT, pattern, values);
  }
}
