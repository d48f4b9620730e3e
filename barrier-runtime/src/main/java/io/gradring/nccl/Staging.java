package io.gradring.nccl;

import io.gradring.bridge.CudaEvent;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.PinnedBuffer;
import io.gradring.core.Device;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Two pinned buffers for a stream's uploads: the host fills one while the GPU reads the other. */
final class Staging implements AutoCloseable {
  private final CudaStream stream;
  private final long bufferBytes;
  private final Consumer<BooleanSupplier> await;
  private final PinnedBuffer memory;
  private final CudaEvent[] read = {new CudaEvent(), new CudaEvent()};
  private int next;

  Staging(CudaStream stream, long bufferBytes, Consumer<BooleanSupplier> await) {
    this.stream = stream;
    this.bufferBytes = bufferBytes;
    this.await = await;
    this.memory = new PinnedBuffer(2 * bufferBytes);
  }

  /** Returns once the source has been read, and the last pieces' copies are queued. */
  void upload(Device.Source source, long to, long bytes) {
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
