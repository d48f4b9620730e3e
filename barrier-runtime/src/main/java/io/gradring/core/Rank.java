package io.gradring.core;

import io.gradring.Communicator;
import org.jspecify.annotations.Nullable;

/** One rank of a run, from its backend's start to the release of all it holds. */
public final class Rank implements AutoCloseable {
  final Health health;
  final Tensors tensors;
  final CallOrder order;
  final ObjectCodec codec;
  final AdasumForm adasumForm;

  /** The highest id among this rank's groups. Guarded by the turn of {@link #order}. */
  int newestGroup;

  /** What the running routine is for. Guarded likewise. */
  @Nullable Object purpose;

  /** Why only routines may make calls for now. */
  volatile @Nullable String reservation;

  /** Whether collectives on tensors are queued on the stream for now. Guarded by the turn. */
  boolean queueing;

  final Engine engine;
  private final Communicator world;

  /** Takes over {@code engine}. */
  public Rank(Engine engine, Health health, ObjectCodec codec, AdasumForm adasumForm) {
    this.adasumForm = adasumForm;
    this.engine = engine;
    this.health = health;
    this.codec = codec;
    this.tensors = new Tensors(engine.device(), health, engine::close);
    this.order = new CallOrder(health.rank(), health.meter());
    this.world = new CheckedCommunicator(this, engine.world(), 0, health.rank());
  }

  public Communicator world() {
    return world;
  }

  /** Confirms, after the worker has returned, that all ranks made the same calls. */
  public void finish() {
    Call call = new Call().set(Collective.FINISH);
    order.enter();
    long began = health.meter().begin(false);
    try {
      health.check();
      engine.finish(call);
      health.meter().end(began, Collective.FINISH, 0);
    } catch (RuntimeException e) {
      throw health.fail(call, e);
    } finally {
      order.leave();
    }
  }

  @Override
  public void close() {
    health.retire();
    order.close();
    tensors.close();
  }
}
