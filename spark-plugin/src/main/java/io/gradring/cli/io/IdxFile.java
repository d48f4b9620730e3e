package io.gradring.cli.io;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.function.ObjIntConsumer;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Reads a file of unsigned bytes in the IDX format of MNIST, gzipped if its name ends in .gz. */
final class IdxFile {
  private static final int MAX_ROW_BYTES = 1 << 24;
  private static final int UNSIGNED_BYTES = 0x800;
  private static final int BUFFER_BYTES = 1 << 16;

  record IdxShape(int rows, int columns) implements Serializable {}

  private IdxFile() {}

  /**
   * Reads the whole file, so that a truncated or damaged one is always noticed. The sink gets each
   * row and its number, in one array that is refilled.
   */
  static IdxShape read(Path file, int dimensions, Configuration hadoop, ObjIntConsumer<byte[]> sink)
      throws IOException {
    try (InputStream stored = file.getFileSystem(hadoop).open(file)) {
      DataInputStream in =
          new DataInputStream(
              new BufferedInputStream(
                  file.getName().endsWith(".gz")
                      ? new GZIPInputStream(stored, BUFFER_BYTES)
                      : stored,
                  BUFFER_BYTES));
      IdxShape shape = readHeader(in, file, dimensions);
      byte[] bytes = new byte[shape.columns()];
      for (int row = 0; row < shape.rows(); row++) {
        in.readFully(bytes);
        sink.accept(bytes, row);
      }
      if (in.read() >= 0) {
        throw new IOException(
            "%s goes on past the %s rows that its header declares. Fetch it again"
                .formatted(file, shape.rows()));
      }
      return shape;
    } catch (EOFException e) {
      throw new IOException(file + " is truncated. Fetch it again", e);
    } catch (ZipException e) {
      throw new IOException(
          "%s is damaged or not gzipped (%s)".formatted(file, e.getMessage())
              + ". Fetch it again, or drop .gz from its name if it is unpacked",
          e);
    }
  }

  private static IdxShape readHeader(DataInputStream in, Path file, int dimensions)
      throws IOException {
    if (in.readInt() != (UNSIGNED_BYTES | dimensions)) {
      throw new IOException(
          "%s is not an IDX file of bytes with %s dimensions".formatted(file, dimensions)
              + ". If it is gzipped, its name must end in .gz");
    }
    int rows = in.readInt();
    long columns = 1;
    for (int dimension = 1; dimension < dimensions; dimension++) {
      columns *= Math.max(0, in.readInt());
    }
    if (rows < 1 || columns < 1 || columns > MAX_ROW_BYTES) {
      throw new IOException(
          "%s declares %s rows of %s bytes; it needs at least one row, of 1 to %s"
              .formatted(file, rows, columns, MAX_ROW_BYTES));
    }
    return new IdxShape(rows, (int) columns);
  }
}
