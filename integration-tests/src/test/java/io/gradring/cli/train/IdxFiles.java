package io.gradring.cli.train;

import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.zip.GZIPOutputStream;

/**
 * Writes a small data set in Fashion-MNIST's format: noisy images whose brightest row is their
 * class.
 */
public final class IdxFiles {
  static final int SIDE = 6;

  private IdxFiles() {}

  public static Path write(Path folder) throws IOException {
    Files.createDirectories(folder);
    write(folder, "train", 1001);
    write(folder, "t10k", 200);
    return folder;
  }

  /** The images that {@link #write} stores under {@code prefix}; image i is of class i % SIDE. */
  static int[][] images(String prefix, int count) {
    Random random = new Random(prefix.hashCode());
    int[][] images = new int[count][SIDE * SIDE];
    for (int i = 0; i < count; i++) {
      for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
        images[i][pixel] = random.nextInt(200) + (pixel / SIDE == i % SIDE ? 55 : 0);
      }
    }
    return images;
  }

  private static void write(Path folder, String prefix, int count) throws IOException {
    try (DataOutputStream images =
            open(folder.resolve(prefix + "-images-idx3-ubyte.gz"), 0x803, count, SIDE, SIDE);
        DataOutputStream labels =
            open(folder.resolve(prefix + "-labels-idx1-ubyte.gz"), 0x801, count)) {
      int index = 0;
      for (int[] image : images(prefix, count)) {
        labels.write(index++ % SIDE);
        for (int pixel : image) {
          images.write(pixel);
        }
      }
    }
  }

  private static DataOutputStream open(Path file, int... header) throws IOException {
    DataOutputStream out = new DataOutputStream(new GZIPOutputStream(Files.newOutputStream(file)));
    for (int word : header) {
      out.writeInt(word);
    }
    return out;
  }
}
