package io.gradring.bridge.gpu;

/** A point in a stream's work. Until it is first recorded, it counts as reached. */
public interface GpuEvent extends AutoCloseable {
  /** Moves the point to the end of what has been queued on {@code stream}. */
  GpuEvent record(GpuStream stream);

  /** Makes later work on {@code follower} wait for the point, as it is now. */
  void holdBack(GpuStream follower);

  boolean isReached();

  @Override
  void close();
}
