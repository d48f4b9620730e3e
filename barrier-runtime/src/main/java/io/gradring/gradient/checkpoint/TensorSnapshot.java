package io.gradring.gradient.checkpoint;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.memory.DeviceTensor;
import io.gradring.snapshot.SnapshotMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * A JVM worker's tensors in a part of a snapshot: the length of a header, the header, and then the
 * tensors in the order of their names.
 */
public final class TensorSnapshot {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** {@code bytes} has each tensor's size. */
  public record Header(Map<String, String> description, Map<String, Long> bytes) {}

  private final SnapshotMemory memory;
  private final Header header;
  private final long dataStart;

  public TensorSnapshot(SnapshotMemory memory) throws IOException {
    byte[] length = new byte[Integer.BYTES];
    memory.read(0, length);
    byte[] json = new byte[ByteBuffer.wrap(length).getInt()];
    memory.read(Integer.BYTES, json);
    this.memory = memory;
    this.header = JSON.readValue(json, Header.class);
    this.dataStart = Integer.BYTES + (long) json.length;
  }

  /** Writes a part of the snapshot of this step. */
  public static void write(
      Snapshots snapshots,
      long step,
      boolean isShared,
      Map<String, String> description,
      Map<String, DeviceTensor> tensors)
      throws IOException {
    Map<String, Long> sizes = new TreeMap<>();
    tensors.forEach((name, tensor) -> sizes.put(name, tensor.bytes()));
    byte[] json = JSON.writeValueAsBytes(new Header(description, sizes));
    byte[] start =
        ByteBuffer.allocate(Integer.BYTES + json.length).putInt(json.length).put(json).array();
    long bytes = start.length + sizes.values().stream().mapToLong(Long::longValue).sum();
    Optional<SnapshotMemory> memory = snapshots.begin(step, isShared, bytes);
    if (memory.isEmpty()) {
      return;
    }
    memory.get().write(0, start);
    long at = start.length;
    for (DeviceTensor tensor : new TreeMap<>(tensors).values()) {
      for (long done = 0; done < tensor.bytes(); done += SafetensorsFile.BLOCK_BYTES) {
        byte[] block = SafetensorsFile.block(tensor.bytes() - done);
        tensor.readBytes(done, block);
        memory.get().write(at + done, block);
      }
      at += tensor.bytes();
    }
  }

  public Header header() {
    return header;
  }

  public boolean fits(Map<String, DeviceTensor> tensors) {
    return tensors.entrySet().stream()
        .allMatch(
            entry -> header.bytes.getOrDefault(entry.getKey(), -1L) == entry.getValue().bytes());
  }

  /** Fills tensors that {@link #fits} has passed. */
  public void load(Map<String, DeviceTensor> tensors) {
    long at = dataStart;
    for (Map.Entry<String, Long> stored : new TreeMap<>(header.bytes).entrySet()) {
      DeviceTensor tensor = tensors.get(stored.getKey());
      for (long done = 0;
          tensor != null && done < tensor.bytes();
          done += SafetensorsFile.BLOCK_BYTES) {
        byte[] block = SafetensorsFile.block(tensor.bytes() - done);
        memory.read(at + done, block);
        tensor.writeBytes(done, block);
      }
      at += stored.getValue();
    }
  }
}
