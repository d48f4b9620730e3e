package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.bridge.gpu.PinnedMemory;
import io.gradring.memory.DeviceMemory;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Two pinned buffers for a stream's copies: the host works on one while the GPU has the other. */
final class StagingBuffers implements AutoCloseable {
  /** Takes the next bytes of a download from pinned memory. */
  interface Sink {
    void take(long address, long bytes);
  }

  private final GpuStream stream;
  private final long bufferBytes;
  private final Consumer<BooleanSupplier> await;
  private final PinnedMemory memory;
  private final GpuEvent[] copied;
  private int next;

  StagingBuffers(Gpu gpu, GpuStream stream, long bufferBytes, Consumer<BooleanSupplier> await) {
    this.stream = stream;
    this.bufferBytes = bufferBytes;
    this.await = await;
    this.copied = new GpuEvent[] {gpu.newEvent(), gpu.newEvent()};
    this.memory = gpu.allocatePinned(2 * bufferBytes);
  }

  /** Returns once the source has been read, and the last pieces' copies are queued. */
  void upload(DeviceMemory.Source source, long to, long bytes) {
    for (long done = 0; done < bytes; done += bufferBytes, next = 1 - next) {
      long buffer = buffer(next);
      long piece = Math.min(bufferBytes, bytes - done);
      await.accept(copied[next]::isReached);
      source.fill(buffer, piece);
      stream.upload(buffer, to + done, piece);
      copied[next].record(stream);
    }
  }

  /**
   * Each piece's copy is queued before the host waits for the one before it, so the GPU falls idle
   * only after the last. Earlier uploads are on the same stream, and so need no wait.
   */
  void download(long from, long bytes, Runnable beforeWait, Sink sink) {
    queueDownload(from, bytes, 0);
    for (long done = 0; done < bytes; done += bufferBytes) {
      int index = (int) (done / bufferBytes % 2);
      queueDownload(from + done + bufferBytes, bytes - done - bufferBytes, 1 - index);
      beforeWait.run();
      await.accept(copied[index]::isReached);
      sink.take(buffer(index), Math.min(bufferBytes, bytes - done));
    }
  }

  @Override
  public void close() {
    memory.close();
    copied[0].close();
    copied[1].close();
  }

  private void queueDownload(long from, long bytesLeft, int index) {
    if (bytesLeft > 0) {
      stream.download(from, buffer(index), Math.min(bufferBytes, bytesLeft));
      copied[index].record(stream);
    }
  }

  private long buffer(int index) {
    return memory.address() + index * bufferBytes;
  }
}
