package io.gradring.core;

import static io.gradring.core.Call.NO_ROOT;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.RawMemory;
import java.lang.reflect.Array;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Takes a group's checked calls to its backend: in turn, numbered, with their tensors held, and
 * with any failure recorded. Collectives on tensors and arrays allocate nothing.
 */
final class Dispatcher {
  private static final long BRIEF_BYTES = 4096;

  private final Rank owner;
  private final Meter meter;
  private final Collectives backend;
  private final int group;
  private final Call call = new Call();
  private final Call receiving = new Call();
  private final long briefBelow;
  private long sequence;

  Dispatcher(Rank owner, Collectives backend, int group) {
    this.owner = owner;
    this.backend = backend;
    this.group = group;
    this.meter = owner.health.meter();
    this.briefBelow = backend.isInstant() ? BRIEF_BYTES : 0;
  }

  void onTensors(
      Collective collective,
      long count,
      @Nullable Op op,
      int root,
      TensorView input,
      TensorView output) {
    hold(input, output);
    try {
      run(collective, input.type(), count, op, root, null, input.start(), output.start());
    } finally {
      drop(input, output);
    }
  }

  void allReduceOnStream(TensorView values, Op op) {
    checkUnreserved();
    enter();
    boolean outer = owner.queueing;
    owner.queueing = true;
    try {
      onTensors(Collective.ALL_REDUCE, values.count(), op, NO_ROOT, values, values);
    } finally {
      owner.queueing = outer;
      owner.order.leave();
    }
  }

  void onArray(Collective collective, Object array, DataType type, @Nullable Op op, int root) {
    int length = Array.getLength(Arguments.present(collective, "the array", array));
    run(collective, type, length, op, root, array, RawMemory.firstElement(array), 0);
  }

  void barrier() {
    run(Collective.BARRIER, null, 0, null, NO_ROOT, null, 0, 0);
  }

  List<byte[]> onBytes(Collective collective, int root, byte[] mine) {
    return compound(
        collective,
        () -> {
          long began = meter.begin(false);
          List<byte[]> all =
              backend.allGatherBytes(
                  call.set(collective, null, 0, null, root).at(group, ++sequence), mine);
          meter.end(began, collective, mine.length);
          return all;
        });
  }

  /** Runs a call that is built from others, once all ranks are known to be in it. */
  void composed(Call signature, Runnable steps) {
    checkUnreserved();
    routine(
        signature,
        () -> {
          long began = meter.begin(false);
          backend.agree(signature.at(group, ++sequence));
          meter.end(began, signature.collective(), 0);
          steps.run();
          return signature;
        });
  }

  /** Runs several steps as one call. */
  <V> V compound(Object operation, Supplier<V> steps) {
    checkUnreserved();
    enter();
    try {
      owner.health.check();
      return steps.get();
    } catch (RuntimeException | Error e) {
      throw fail(operation, e);
    } finally {
      owner.order.leave();
    }
  }

  /** Like {@link #compound}, but a failure in any of the steps is put down to the purpose. */
  <V> V routine(Object purpose, Supplier<V> steps) {
    enter();
    Object outer = owner.purpose;
    owner.purpose = outer == null ? purpose : outer;
    try {
      owner.health.check();
      return steps.get();
    } catch (RuntimeException | Error e) {
      throw fail(purpose, e);
    } finally {
      owner.purpose = outer;
      owner.order.leave();
    }
  }

  /** A {@link #routine} whose collectives on tensors are queued, where the backend has a stream. */
  void queueing(Object purpose, Runnable steps) {
    routine(
        purpose,
        () -> {
          boolean outer = owner.queueing;
          owner.queueing = true;
          try {
            steps.run();
            return purpose;
          } finally {
            owner.queueing = outer;
          }
        });
  }

  void synchronize() {
    compound(
        "synchronize",
        () -> {
          long began = System.nanoTime();
          owner.engine.synchronize();
          meter.blocked(System.nanoTime() - began);
          return this;
        });
  }

  /** Queues calls for the communication thread. {@code last} runs whatever becomes of them. */
  CompletableFuture<Void> defer(Object operation, Runnable calls, Runnable last) {
    boolean queued = false;
    try {
      owner.order.enterQueue();
      try {
        Runnable aside = setAside(operation, calls);
        CompletableFuture<Void> result = owner.order.defer(() -> runAside(operation, aside, last));
        queued = true;
        return result;
      } finally {
        owner.order.leave();
      }
    } finally {
      if (!queued) {
        last.run();
      }
    }
  }

  void reserve(String reason) {
    checkUnreserved();
    owner.reservation = reason;
  }

  void release() {
    owner.reservation = null;
  }

  /** Deferred calls passed this check when they were queued. */
  void checkUnreserved() {
    String reason = owner.reservation;
    if (reason != null && !owner.order.isInCall()) {
      throw new IllegalStateException(
          "Cannot use the communicator of rank " + owner.health.rank() + ": " + reason);
    }
  }

  void transfer(@Nullable TensorView send, int to, @Nullable TensorView receive, int from) {
    hold(send, receive);
    try {
      compound(
          send == null ? Collective.RECEIVE : Collective.SEND,
          () -> {
            long began = meter.begin(false);
            backend.sendReceive(
                half(call, Collective.SEND, send, to),
                send == null ? 0 : send.start(),
                half(receiving, Collective.RECEIVE, receive, from),
                receive == null ? 0 : receive.start());
            meter.end(
                began,
                send == null ? Collective.RECEIVE : Collective.SEND,
                (send == null ? 0 : send.bytes()) + (receive == null ? 0 : receive.bytes()));
            return this;
          });
    } finally {
      drop(send, receive);
    }
  }

  void transferToSelf(TensorView send, TensorView receive) {
    hold(send, receive);
    try {
      compound(
          "sendReceive",
          () -> {
            owner.tensors.device().copy(send.start(), receive.start(), send.bytes());
            owner.tensors.device().drain();
            return receive;
          });
    } finally {
      drop(send, receive);
    }
  }

  private @Nullable Call half(Call reused, Collective kind, @Nullable TensorView values, int peer) {
    return values == null
        ? null
        : reused.set(kind, values.type(), values.count(), null, peer).at(group, 0);
  }

  private void run(
      Collective collective,
      @Nullable DataType type,
      long count,
      @Nullable Op op,
      int root,
      @Nullable Object array,
      long input,
      long output) {
    checkUnreserved();
    enter();
    try {
      call.set(collective, type, count, op, root);
      if (op != null) {
        backend.checkSupported(call);
      }
      if (owner.queueing && array == null && backend.canQueue(collective)) {
        call.queued();
      }
      dispatch(call.at(group, ++sequence), array, input, output);
    } finally {
      owner.order.leave();
    }
  }

  private void dispatch(Call next, @Nullable Object array, long input, long output) {
    try {
      owner.health.check();
      long began = meter.begin(next.bytes() < briefBelow);
      backend.run(next, array, input, output);
      meter.end(began, next.collective(), next.bytes());
    } catch (RuntimeException | Error e) {
      throw fail(next, e);
    }
  }

  private Runnable setAside(Object operation, Runnable calls) {
    try {
      owner.health.check();
      return owner.tensors.device().aside(calls);
    } catch (RuntimeException | Error e) {
      throw owner.health.fail(operation, e);
    }
  }

  private void runAside(Object operation, Runnable aside, Runnable last) {
    try {
      aside.run();
    } catch (RuntimeException | Error e) {
      throw owner.health.fail(operation, e);
    } finally {
      last.run();
    }
  }

  private RankFailure fail(Object operation, Throwable cause) {
    Object purpose = owner.purpose;
    return owner.health.fail(purpose == null ? operation : purpose, cause);
  }

  /**
   * The rank closes only after it has had the turn, so a call that has it finds the backend open.
   */
  private void enter() {
    owner.order.enter();
    if (owner.tensors.isClosed()) {
      owner.order.leave();
      throw owner.tensors.closedError();
    }
  }

  private static void hold(@Nullable TensorView first, @Nullable TensorView second) {
    if (first != null) {
      first.retain();
    }
    if (second != null && second != first) {
      try {
        second.retain();
      } catch (IllegalStateException closed) {
        drop(first, null);
        throw closed;
      }
    }
  }

  private static void drop(@Nullable TensorView first, @Nullable TensorView second) {
    if (first != null) {
      first.release();
    }
    if (second != null && second != first) {
      second.release();
    }
  }
}
