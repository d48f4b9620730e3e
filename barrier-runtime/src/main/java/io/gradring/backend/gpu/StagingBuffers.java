package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.PinnedMemory;
import io.gradring.memory.DeviceMemory;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Two pinned buffers for a stream's uploads: the host fills one while the GPU reads the other. */
final class StagingBuffers implements AutoCloseable {
  private final GpuStream stream;
  private final long bufferBytes;
  private final Consumer<BooleanSupplier> await;
  private final PinnedMemory memory;
  private final GpuEvent[] read;
  private int next;

  StagingBuffers(Gpu gpu, GpuStream stream, long bufferBytes, Consumer<BooleanSupplier> await) {
    this.stream = stream;
    this.bufferBytes = bufferBytes;
    this.await = await;
    this.read = new GpuEvent[] {gpu.newEvent(), gpu.newEvent()};
    this.memory = gpu.allocatePinned(2 * bufferBytes);
  }

  /** Returns once the source has been read, and the last pieces' copies are queued. */
  void upload(DeviceMemory.Source source, long to, long bytes) {
    for (long done = 0; done < bytes; done += bufferBytes, next = 1 - next) {
      long buffer = memory.address() + next * bufferBytes;
      long piece = Math.min(bufferBytes, bytes - done);
      await.accept(read[next]::isReached);
      source.fill(buffer, piece);
      stream.upload(buffer, to + done, piece);
      read[next].record(stream);
    }
  }

  /** Both buffers as one, for a download on the same stream, which follows the uploads. */
  long address() {
    return memory.address();
  }

  long bytes() {
    return 2 * bufferBytes;
  }

  @Override
  public void close() {
    memory.close();
    read[0].close();
    read[1].close();
  }
}
