package io.gradring.gradient.checkpoint;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.Elements;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.CRC32C;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * A safetensors file whose last tensor, {@value #CHECKSUM}, is the CRC-32C of every byte before it.
 * That is checked before anything is parsed, and every format version must keep it so.
 */
public final class SafetensorsFile {
  static final String CHECKSUM = "__checksum__";
  static final String METADATA = "__metadata__";

  static final int BLOCK_BYTES = 1 << 20;
  private static final int MAX_HEADER_BYTES = 8 << 20;
  private static final ObjectMapper JSON = new ObjectMapper();

  /** The file is not what was written, as opposed to out of reach. */
  public static final class Damaged extends IOException {
    private static final long serialVersionUID = 1;

    Damaged(Path file, String how) {
      super(file + " is damaged: " + how);
    }
  }

  /** A tensor in a file's header. {@code dtype} is the format's name for its type. */
  public record Declaration(String name, String dtype, List<Long> shape, long bytes) {
    static Declaration of(String name, DeviceTensor tensor) {
      return new Declaration(
          name, SafetensorsFile.dtype(tensor.type()), List.of(tensor.count()), tensor.bytes());
    }
  }

  private final FileSystem files;
  private final Path path;
  private final JsonNode header;
  private final long dataStart;

  private SafetensorsFile(FileSystem files, Path path, JsonNode header, long dataStart) {
    this.files = files;
    this.path = path;
    this.header = header;
    this.dataStart = dataStart;
  }

  /** Reads the whole file to check it, and keeps only its header. */
  public static SafetensorsFile open(FileSystem files, Path path) throws IOException {
    try (FSDataInputStream in = files.open(path)) {
      long checked = files.getFileStatus(path).getLen() - Long.BYTES;
      if (checksum(in, checked) != Long.reverseBytes(in.readLong())) {
        throw new Damaged(path, "its checksum does not match, so it is truncated or changed");
      }
      in.seek(0);
      long headerBytes = Long.reverseBytes(in.readLong());
      if (headerBytes < 2 || headerBytes > Math.min(MAX_HEADER_BYTES, checked - Long.BYTES)) {
        throw new Damaged(path, "it declares a header of " + headerBytes + " bytes");
      }
      return new SafetensorsFile(
          files, path, JSON.readTree(in.readNBytes((int) headerBytes)), Long.BYTES + headerBytes);
    } catch (FileNotFoundException e) {
      throw new Damaged(path, "it is missing");
    } catch (EOFException | ChecksumException e) {
      throw new Damaged(path, "it is truncated or changed (" + e + ")");
    }
  }

  /** How a checkpoint describes a tensor, to compare it. */
  public static String shapeOf(Tensor tensor) {
    return dtype(tensor.type()) + "[" + tensor.count() + "]";
  }

  public Map<String, String> metadata() {
    Map<String, String> values = new TreeMap<>();
    header
        .path(METADATA)
        .properties()
        .forEach(entry -> values.put(entry.getKey(), entry.getValue().asText()));
    return values;
  }

  /** The elements of a tensor that is known to be in the file. */
  public long count(String name) {
    return header.path(name).path("shape").path(0).asLong();
  }

  /** Fills tensors that are known to be in the file with these shapes. */
  public void load(Map<String, DeviceTensor> tensors) throws IOException {
    try (FSDataInputStream in = files.open(path)) {
      for (Map.Entry<String, DeviceTensor> entry : tensors.entrySet()) {
        in.seek(dataStart + header.path(entry.getKey()).path("data_offsets").path(0).asLong());
        for (long done = 0; done < entry.getValue().bytes(); done += BLOCK_BYTES) {
          byte[] block = block(entry.getValue().bytes() - done);
          in.readFully(block);
          entry.getValue().writeBytes(done, block);
        }
      }
    }
  }

  /** Each tensor's shape, as {@link #shapeOf} gives it. */
  public Map<String, String> shapes() {
    Map<String, String> shapes = new TreeMap<>();
    header
        .properties()
        .forEach(
            entry ->
                shapes.put(
                    entry.getKey(),
                    entry.getValue().path("dtype").asText() + entry.getValue().path("shape")));
    shapes.remove(METADATA);
    shapes.remove(CHECKSUM);
    return shapes;
  }

  public JsonNode header() {
    return header;
  }

  /** Opens the file at the first tensor's bytes. */
  public DataInputStream openData() throws IOException {
    FSDataInputStream in = files.open(path);
    try {
      in.seek(dataStart);
      return in;
    } catch (IOException e) {
      in.close();
      throw e;
    }
  }

  /** All of a file that comes before its tensors' bytes. */
  static byte[] header(Map<String, String> metadata, List<Declaration> tensors) throws IOException {
    ObjectNode header = JSON.createObjectNode().set(METADATA, JSON.valueToTree(metadata));
    long offset = 0;
    for (Declaration tensor : tensors) {
      offset = declare(header, tensor, offset);
    }
    declare(header, new Declaration(CHECKSUM, "U8", List.of(8L), Long.BYTES), offset);
    String text = JSON.writeValueAsString(header);
    // Padded so that the data begins on a word.
    byte[] bytes =
        (text + " ".repeat(-text.getBytes(StandardCharsets.UTF_8).length & 7))
            .getBytes(StandardCharsets.UTF_8);
    if (bytes.length > MAX_HEADER_BYTES) {
      throw new IOException(
          "the names and descriptions take "
              + bytes.length
              + " bytes, past the limit of "
              + MAX_HEADER_BYTES);
    }
    return ByteBuffer.allocate(Long.BYTES + bytes.length)
        .putLong(Long.reverseBytes(bytes.length))
        .put(bytes)
        .array();
  }

  private static long declare(ObjectNode header, Declaration tensor, long offset) {
    ObjectNode entry = header.putObject(tensor.name()).put("dtype", tensor.dtype());
    tensor.shape().forEach(entry.putArray("shape")::add);
    entry.putArray("data_offsets").add(offset).add(offset + tensor.bytes());
    return offset + tensor.bytes();
  }

  private static long checksum(DataInputStream in, long bytes) throws IOException {
    CRC32C checksum = new CRC32C();
    for (long done = 0; done < bytes; done += BLOCK_BYTES) {
      byte[] block = block(bytes - done);
      in.readFully(block);
      checksum.update(block);
    }
    return checksum.getValue();
  }

  private static String dtype(DataType type) {
    return Elements.suffix(type).toUpperCase(Locale.ROOT);
  }

  static byte[] block(long remaining) {
    return new byte[(int) Math.min(BLOCK_BYTES, remaining)];
  }
}
