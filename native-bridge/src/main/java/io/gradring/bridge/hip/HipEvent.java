package io.gradring.bridge.hip;

import io.gradring.bridge.gpu.GpuEvent;
import io.gradring.bridge.gpu.GpuStream;

/** A HIP event without timing. */
record HipEvent(Hip hip, long handle) implements GpuEvent {
  @Override
  public GpuEvent record(GpuStream stream) {
    hip.call(HipCall.EVENT_RECORD, handle, stream.address(), 0, 0);
    return this;
  }

  @Override
  public void holdBack(GpuStream follower) {
    hip.call(HipCall.STREAM_WAIT_EVENT, follower.address(), handle, 0, 0);
  }

  @Override
  public boolean isReached() {
    return hip.isFinished(HipCall.EVENT_QUERY, handle);
  }

  @Override
  public void close() {
    hip.call(HipCall.EVENT_DESTROY, handle);
  }
}
