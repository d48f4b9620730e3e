package io.gradring.backend.gpu;

import io.gradring.bridge.gpu.Gpu;
import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;
import io.gradring.memory.DeviceMemory;

/** Uploads on a stream of its own while another computes; see {@link DeviceMemory#streamIn}. */
final class UploadStream implements AutoCloseable {
  /** Large enough for the bus's full speed. */
  private static final long BUFFER_BYTES = 8 << 20;

  private final StreamContext compute;
  private final GpuStream stream;
  private final GpuEvent atLastUpload;
  private final GpuEvent arrival;
  private final StagingBuffers staging;

  UploadStream(Gpu gpu, StreamContext compute) {
    this.stream = gpu.newStream();
    this.atLastUpload = gpu.newEvent();
    this.arrival = gpu.newEvent();
    this.compute = compute;
    this.staging = new StagingBuffers(gpu, stream, BUFFER_BYTES, compute::await);
    atLastUpload.record(compute.stream);
  }

  void upload(DeviceMemory.Source source, long to, long bytes) {
    atLastUpload.holdBack(stream);
    atLastUpload.record(compute.stream);
    try {
      staging.upload(source, to, bytes);
    } finally {
      arrival.record(stream).holdBack(compute.stream);
    }
  }

  @Override
  public void close() {
    staging.close();
    atLastUpload.close();
    arrival.close();
    stream.close();
  }
}
