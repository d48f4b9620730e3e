package io.gradring.cli.io;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Reads a file of unsigned bytes in the IDX format of MNIST, gzipped if its name ends in .gz. */
final class IdxFile {
  static final int MAX_ROW_BYTES = 1 << 24;

  private static final int UNSIGNED_BYTES = 0x800;
  private static final int BLOCK_BYTES = 1 << 20;
  private static final int BUFFER_BYTES = 1 << 16;

  record IdxShape(int rows, int columns) implements Serializable {}

  /** Receives a block of whole rows, which starts at row {@code first}. */
  interface RowBlockConsumer {
    void accept(int first, byte[] rows);
  }

  private IdxFile() {}

  /** Reads the whole file, so that a truncated or damaged one is always noticed. */
  static IdxShape read(Path file, int dimensions, Configuration hadoop, RowBlockConsumer sink)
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
      int rowsAtOnce = Math.max(1, BLOCK_BYTES / shape.columns());
      for (long first = 0; first < shape.rows(); first += rowsAtOnce) {
        byte[] block = new byte[(int) Math.min(rowsAtOnce, shape.rows() - first) * shape.columns()];
        in.readFully(block);
        sink.accept((int) first, block);
      }
      if (in.read() >= 0) {
        throw new IOException(
            file
                + " goes on past the "
                + shape.rows()
                + " rows that its header declares. Fetch it again");
      }
      return shape;
    } catch (EOFException e) {
      throw new IOException(file + " is truncated. Fetch it again", e);
    } catch (ZipException e) {
      throw new IOException(
          file
              + " is damaged or not gzipped ("
              + e.getMessage()
              + "). Fetch it again, or drop .gz from its name if it is unpacked",
          e);
    }
  }

  private static IdxShape readHeader(DataInputStream in, Path file, int dimensions)
      throws IOException {
    if (in.readInt() != (UNSIGNED_BYTES | dimensions)) {
      throw new IOException(
          file
              + " is not an IDX file of bytes with "
              + dimensions
              + " dimensions. If it is gzipped, its name must end in .gz");
    }
    int rows = in.readInt();
    long columns = 1;
    for (int dimension = 1; dimension < dimensions; dimension++) {
      columns *= Math.max(0, in.readInt());
    }
    if (rows < 1 || columns < 1 || columns > MAX_ROW_BYTES) {
      throw new IOException(
          file
              + " declares "
              + rows
              + " rows of "
              + columns
              + " bytes; it needs at least one row, of 1 to "
              + MAX_ROW_BYTES);
    }
    return new IdxShape(rows, (int) columns);
  }
}
