package io.gradring.cli;

import io.gradring.Communicator;
import io.gradring.Tensor;
import io.gradring.ml.perceptron.Examples;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Comparator;
import java.util.IntSummaryStatistics;
import java.util.zip.CRC32C;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.util.SerializableConfiguration;

/** The four files of Fashion-MNIST or MNIST. Pixels are scaled to between 0 and 1. */
record IdxFolder(
    Files train,
    Files test,
    int columns,
    int classes,
    String fingerprint,
    SerializableConfiguration hadoop)
    implements TrainingData {
  private static final int IMAGE_DIMENSIONS = 3;

  record Files(Path images, Path labels, IdxFile.Shape shape) implements Serializable {}

  /** Checks every file on the driver, where a failure is quickest. */
  static IdxFolder open(String folder, Configuration hadoop) throws IOException {
    FileSystem files = new Path(folder).getFileSystem(hadoop);
    Path path = files.makeQualified(new Path(folder));
    if (!files.exists(path) || !files.getFileStatus(path).isDirectory()) {
      throw new FileNotFoundException(
          path + " is not a folder. --data names the folder of Fashion-MNIST's four files");
    }
    CRC32C checksum = new CRC32C();
    IntSummaryStatistics labels = new IntSummaryStatistics();
    Files train = check(path, "train", hadoop, checksum, labels);
    Files test = check(path, "t10k", hadoop, new CRC32C(), labels);
    if (train.shape().columns() != test.shape().columns()) {
      throw new IOException(
          train.images()
              + " has images of "
              + train.shape().columns()
              + " pixels, but "
              + test.images()
              + " of "
              + test.shape().columns());
    }
    String fingerprint =
        train.shape().rows() + " images with checksum " + Long.toHexString(checksum.getValue());
    return new IdxFolder(
        train,
        test,
        train.shape().columns(),
        Math.max(2, labels.getMax() + 1),
        fingerprint,
        new SerializableConfiguration(hadoop));
  }

  @Override
  public Examples load(Communicator communicator, Split split) throws IOException {
    Files files = split == Split.TRAIN ? train : test;
    Share share = Share.of(communicator, files.shape().rows());
    Examples examples = Examples.allocate(communicator, share.rows(), columns);
    try {
      IdxFile.read(
          files.images(),
          IMAGE_DIMENSIONS,
          hadoop.value(),
          (first, rows) -> keep(rows, first, columns, 1f / 255, share, examples.features()));
      IdxFile.read(
          files.labels(),
          1,
          hadoop.value(),
          (first, rows) -> keep(rows, first, 1, 1, share, examples.labels()));
    } catch (FileNotFoundException e) {
      throw new IOException(
          e.getMessage() + ". --data must name a folder that every executor can read", e);
    }
    return examples;
  }

  /** Copies those of a block's rows that belong to the share. */
  private static void keep(
      byte[] block, int first, int width, float scale, Share share, Tensor target) {
    int from = Math.max(first, share.first());
    int to = Math.min(first + block.length / width, share.first() + share.rows());
    if (from < to) {
      float[] values = new float[(to - from) * width];
      for (int i = 0, skipped = (from - first) * width; i < values.length; i++) {
        values[i] = scale * Byte.toUnsignedInt(block[skipped + i]);
      }
      target.slice((long) (from - share.first()) * width, values.length).copyFrom(values);
    }
  }

  private static Files check(
      Path folder,
      String prefix,
      Configuration hadoop,
      CRC32C checksum,
      IntSummaryStatistics seenLabels)
      throws IOException {
    Path images = find(folder, prefix + "-images", "idx3-ubyte", hadoop);
    Path labels = find(folder, prefix + "-labels", "idx1-ubyte", hadoop);
    IdxFile.Shape shape =
        IdxFile.read(images, IMAGE_DIMENSIONS, hadoop, (first, rows) -> checksum.update(rows));
    IdxFile.Shape labelShape =
        IdxFile.read(
            labels,
            1,
            hadoop,
            (first, rows) -> {
              checksum.update(rows);
              for (byte label : rows) {
                seenLabels.accept(Byte.toUnsignedInt(label));
              }
            });
    if (labelShape.rows() != shape.rows()) {
      throw new IOException(
          images
              + " has "
              + shape.rows()
              + " images, but "
              + labels
              + " has "
              + labelShape.rows()
              + " labels");
    }
    return new Files(images, labels, shape);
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
                    folder
                        + " has no "
                        + stem
                        + "-"
                        + format
                        + ".gz. --data names the folder of Fashion-MNIST's four files"));
  }
}
