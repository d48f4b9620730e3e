package io.gradring.nccl;

import io.gradring.bridge.CudaEvent;
import io.gradring.bridge.CudaStream;
import io.gradring.core.Device;

/** Uploads on a stream of its own while a lane computes; see {@link Device#streamIn}. */
final class CopyStream implements AutoCloseable {
  /** Large enough for the bus's full speed. */
  private static final long BUFFER_BYTES = 8 << 20;

  private final Lane lane;
  private final CudaStream stream = new CudaStream();
  private final CudaEvent atLastUpload = new CudaEvent();
  private final CudaEvent arrival = new CudaEvent();
  private final Staging staging;

  CopyStream(Lane lane) {
    this.lane = lane;
    this.staging = new Staging(stream, BUFFER_BYTES, lane::await);
    atLastUpload.record(lane.stream);
  }

  void upload(Device.Source source, long to, long bytes) {
    atLastUpload.holdBack(stream);
    atLastUpload.record(lane.stream);
    try {
      staging.upload(source, to, bytes);
    } finally {
      arrival.record(stream).holdBack(lane.stream);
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
