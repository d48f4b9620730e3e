package io.gradring.cli.io.table;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Serializable;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.io.IOUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TextInputFormat;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaHadoopRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** Text files, and how their lines are read. */
public record TextFiles(DataFiles files, String encoding, int skipped) implements Serializable {
  private static final int SAMPLE_RECORDS = 1000;

  /** A longer title may reach beyond a file's first split. */
  private static final int MAX_SKIPPED_IN_A_SPLIT = 100;

  /** The first records, or with no {@code dialect} the first lines. */
  List<TextRecord> sample(@Nullable CsvDialect dialect) throws IOException {
    List<TextRecord> sample = new ArrayList<>();
    long characters = 0;
    for (Path part : files.parts()) {
      if (!part.equals(files.path()) && !part.getParent().equals(files.path())) {
        throw new IOException(
            "%s is a folder. %s names a file, or a folder of files alone"
                .formatted(part.getParent(), files.flag()));
      }
      try (BufferedReader lines = open(part)) {
        TextRecords records = new TextRecords(this, dialect, part, lines::readLine, true);
        for (TextRecord next = records.next(); next != null; next = records.next()) {
          sample.add(next);
          characters += next.text().length();
          if (sample.size() == SAMPLE_RECORDS || characters >= TextRecords.MAX_CHARACTERS) {
            return sample;
          }
        }
      }
    }
    return sample;
  }

  /** Has a task for each split, in the order of the lines. Small files are never split. */
  <T> JavaRDD<T> read(
      SparkSession spark,
      Table.Reading reading,
      @Nullable CsvDialect dialect,
      FlatMapFunction<TextRecords, T> task) {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    long least = JavaUtils.byteStringAsBytes(spark.conf().get("spark.sql.files.openCostInBytes"));
    if (reading == Table.Reading.WHOLE_FILES
        || files.bytes() < least
        || files.hasHidden()
        || skipped > MAX_SKIPPED_IN_A_SPLIT
        || !new String(new byte[] {'\n'}, Charset.forName(encoding)).equals("\n")) {
      return context
          .parallelize(
              IntStream.range(0, files.parts().size()).boxed().collect(Collectors.toList()),
              files.parts().size())
          .flatMap(part -> task.call(wholeFile(files.parts().get(part), dialect)));
    }
    JobConf job = new JobConf(files.hadoop().value());
    FileInputFormat.setInputPaths(
        job,
        files.parts().stream().map(part -> new Path(DataFiles.literal(part))).toArray(Path[]::new));
    job.setLong("mapreduce.input.fileinputformat.split.minsize", Math.max(1, least));
    job.setInt("mapreduce.input.fileinputformat.list-status.num-threads", 1);
    // The same number of splits for each task slot.
    int slots = context.defaultParallelism();
    long most = JavaUtils.byteStringAsBytes(spark.conf().get("spark.sql.files.maxPartitionBytes"));
    int splits = Math.toIntExact((files.bytes() / most / slots + 1) * slots);
    return ((JavaHadoopRDD<LongWritable, Text>)
            context.hadoopRDD(job, TextInputFormat.class, LongWritable.class, Text.class, splits))
        .mapPartitionsWithInputSplit(
            (split, lines) -> task.call(ofSplit((FileSplit) split, lines, dialect)), false);
  }

  private TextRecords ofSplit(
      FileSplit split, Iterator<Tuple2<LongWritable, Text>> lines, @Nullable CsvDialect dialect) {
    Charset charset = Charset.forName(encoding);
    TextRecords.Lines decoded =
        () -> {
          Text line = lines.hasNext() ? lines.next()._2() : null;
          return line == null ? null : new String(line.getBytes(), 0, line.getLength(), charset);
        };
    return new TextRecords(this, dialect, split.getPath(), decoded, split.getStart() == 0);
  }

  private TextRecords wholeFile(Path file, @Nullable CsvDialect dialect) throws IOException {
    BufferedReader lines = open(file);
    TaskContext.get()
        .addTaskCompletionListener((TaskCompletionListener) task -> IOUtils.closeQuietly(lines));
    return new TextRecords(this, dialect, file, lines::readLine, true);
  }

  private BufferedReader open(Path file) throws IOException {
    Configuration hadoop = files.hadoop().value();
    CompressionCodec codec = new CompressionCodecFactory(hadoop).getCodec(file);
    try {
      InputStream stored = file.getFileSystem(hadoop).open(file);
      return new BufferedReader(
          new InputStreamReader(
              codec == null ? stored : codec.createInputStream(stored), encoding));
    } catch (IOException e) {
      throw files.unreadable(file, e);
    }
  }
}
