package io.gradring.gradient.checkpoint;

import java.io.Closeable;
import java.io.IOException;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.StreamCapabilities;

/** Writes a file that ends with its CRC-32C, and appears under its name only when it is whole. */
final class ChecksummedOutput implements Closeable {
  private final FileSystem files;
  private final Path path;
  private final Path partial;
  private final FSDataOutputStream out;
  private final CRC32C checksum = new CRC32C();
  private boolean closed;

  ChecksummedOutput(FileSystem files, Path path) throws IOException {
    this.files = files;
    this.path = path;
    this.partial = path.suffix(".partial");
    this.out = files.create(partial, false);
  }

  void write(byte[] bytes, int offset, int length) throws IOException {
    checksum.update(bytes, offset, length);
    out.write(bytes, offset, length);
  }

  /** Appends the checksum, and gives the file its name. */
  void commit() throws IOException {
    out.writeLong(Long.reverseBytes(checksum.getValue()));
    if (out.hasCapability(StreamCapabilities.HSYNC)) {
      out.hsync();
    }
    close();
    if (!files.rename(partial, path)) {
      throw new IOException("cannot rename " + partial + " to " + path);
    }
  }

  @Override
  public void close() throws IOException {
    if (!closed) {
      closed = true;
      out.close();
    }
  }
}
