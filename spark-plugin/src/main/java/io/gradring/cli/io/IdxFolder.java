package io.gradring.cli.io;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.IntSummaryStatistics;
import java.util.Iterator;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.SerializableConfiguration;

/** The four files of Fashion-MNIST or MNIST. Pixels are scaled to between 0 and 1. */
public record IdxFolder(
    SplitFiles train, SplitFiles test, int classes, SerializableConfiguration hadoop)
    implements TrainingData, Serializable {
  private static final int IMAGE_DIMENSIONS = 3;
  private static final String ADVICE = "--data names the folder of Fashion-MNIST's four files";

  record SplitFiles(Path images, Path labels, IdxFile.IdxShape shape) implements Serializable {}

  public static boolean isAt(String folder, Configuration hadoop) throws IOException {
    Path path = new Path(folder);
    FileSystem files = path.getFileSystem(hadoop);
    return files.exists(path)
        && Arrays.stream(files.listStatus(path))
            .anyMatch(file -> file.getPath().getName().matches(".*idx\\d-ubyte.*"));
  }

  /** Checks every file on the driver, so that bad input fails before Spark starts. */
  public static IdxFolder open(String folder, Configuration hadoop) throws IOException {
    FileSystem files = new Path(folder).getFileSystem(hadoop);
    Path path = files.makeQualified(new Path(folder));
    if (!files.getFileStatus(path).isDirectory()) {
      throw new FileNotFoundException(path + " is not a folder. " + ADVICE);
    }

    IntSummaryStatistics labels = new IntSummaryStatistics();
    SplitFiles train = check(path, "train", hadoop, labels);
    SplitFiles test = check(path, "t10k", hadoop, labels);
    if (train.shape().columns() != test.shape().columns()) {
      throw new IOException(
          "%s has images of %s pixels, but %s of %s"
              .formatted(
                  train.images(), train.shape().columns(), test.images(), test.shape().columns()));
    }

    return new IdxFolder(
        train, test, Math.max(2, labels.getMax() + 1), new SerializableConfiguration(hadoop));
  }

  @Override
  public int columns() {
    return train.shape().columns();
  }

  @Override
  public Dataset<Row> load(SparkSession spark, Split split, int partitions) {
    SplitFiles files = split == Split.TRAIN ? train : test;
    return LabelledDataFrames.rows(
        spark, files.shape().rows(), partitions, (from, to) -> read(files, from, to));
  }

  private Iterator<Row> read(SplitFiles files, int from, int to) throws IOException {
    byte[][] images = range(files.images(), IMAGE_DIMENSIONS, from, to);
    byte[][] labels = range(files.labels(), 1, from, to);
    return IntStream.range(0, to - from)
        .mapToObj(
            row -> {
              double[] pixels = new double[images[row].length];
              for (int i = 0; i < pixels.length; i++) {
                pixels[i] = Byte.toUnsignedInt(images[row][i]) / 255.0;
              }
              return RowFactory.create(
                  (double) Byte.toUnsignedInt(labels[row][0]), Vectors.dense(pixels));
            })
        .iterator();
  }

  private byte[][] range(Path file, int dimensions, int from, int to) throws IOException {
    byte[][] kept = new byte[to - from][];
    try {
      IdxFile.read(
          file,
          dimensions,
          hadoop.value(),
          (bytes, row) -> {
            if (row >= from && row < to) {
              kept[row - from] = bytes.clone();
            }
          });
    } catch (FileNotFoundException e) {
      throw new IOException(
          e.getMessage() + ". --data must name a folder that every executor can read", e);
    }
    return kept;
  }

  private static SplitFiles check(
      Path folder, String prefix, Configuration hadoop, IntSummaryStatistics seenLabels)
      throws IOException {
    Path images = find(folder, prefix + "-images", "idx3-ubyte", hadoop);
    Path labels = find(folder, prefix + "-labels", "idx1-ubyte", hadoop);
    IdxFile.IdxShape shape = IdxFile.read(images, IMAGE_DIMENSIONS, hadoop, (bytes, row) -> {});
    IdxFile.IdxShape labelShape =
        IdxFile.read(
            labels, 1, hadoop, (label, row) -> seenLabels.accept(Byte.toUnsignedInt(label[0])));
    if (labelShape.rows() != shape.rows()) {
      throw new IOException(
          "%s has %s images, but %s has %s labels"
              .formatted(images, shape.rows(), labels, labelShape.rows()));
    }
    return new SplitFiles(images, labels, shape);
  }

  /** Unpacking with some tools turns the name's middle hyphen into a dot. */
  private static Path find(Path folder, String stem, String format, Configuration hadoop)
      throws IOException {
    return Arrays.stream(folder.getFileSystem(hadoop).listStatus(folder))
        .filter(FileStatus::isFile)
        .map(FileStatus::getPath)
        .filter(file -> file.getName().matches(stem + "[-.]" + format + "(\\.gz)?"))
        .min(Comparator.comparing(Path::getName))
        .orElseThrow(
            () ->
                new FileNotFoundException(
                    "%s has no %s-%s.gz. %s".formatted(folder, stem, format, ADVICE)));
  }
}
