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
 * with any failure recorded. Calls on tensors and arrays allocate nothing.
 */
final class Dispatcher {
  private final Rank owner;
  private final Collectives backend;
  private final int group;
  private final Call call = new Call();
  private final Call receiving = new Call();
  private long sequence;

  Dispatcher(Rank owner, Collectives backend, int group) {
    this.owner = owner;
    this.backend = backend;
    this.group = group;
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
        () ->
            backend.allGatherBytes(
                call.set(collective, null, 0, null, root).at(group, ++sequence), mine));
  }

  /** Runs several steps as one call. */
  <V> V compound(Object operation, Supplier<V> steps) {
    enter();
    try {
      owner.health.check();
      return steps.get();
    } catch (RuntimeException e) {
      throw owner.health.fail(operation, e);
    } finally {
      owner.order.leave();
    }
  }

  CompletableFuture<Void> deferAllReduce(TensorView values, Op op) {
    Call deferred =
        new Call().set(Collective.ALL_REDUCE, values.type(), values.count(), op, NO_ROOT);
    backend.checkSupported(deferred);
    owner.order.enterQueue();
    try {
      long address = values.retain();
      Runnable allReduce;
      try {
        owner.health.check();
        allReduce = backend.deferAllReduce(deferred.at(group, ++sequence), address);
      } catch (RuntimeException e) {
        values.release();
        throw owner.health.fail(deferred, e);
      }
      return owner.order.defer(() -> runDeferred(deferred, allReduce, values));
    } finally {
      owner.order.leave();
    }
  }

  void transfer(@Nullable TensorView send, int to, @Nullable TensorView receive, int from) {
    hold(send, receive);
    try {
      enter();
      try {
        owner.health.check();
        backend.sendReceive(
            send == null
                ? null
                : call.set(Collective.SEND, send.type(), send.count(), null, to).at(group, 0),
            send == null ? 0 : send.start(),
            receive == null
                ? null
                : receiving
                    .set(Collective.RECEIVE, receive.type(), receive.count(), null, from)
                    .at(group, 0),
            receive == null ? 0 : receive.start());
      } catch (RuntimeException e) {
        throw owner.health.fail(send == null ? Collective.RECEIVE : Collective.SEND, e);
      } finally {
        owner.order.leave();
      }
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

  private void run(
      Collective collective,
      @Nullable DataType type,
      long count,
      @Nullable Op op,
      int root,
      @Nullable Object array,
      long input,
      long output) {
    enter();
    try {
      call.set(collective, type, count, op, root);
      if (op != null) {
        backend.checkSupported(call);
      }
      dispatch(call.at(group, ++sequence), array, input, output);
    } finally {
      owner.order.leave();
    }
  }

  private void dispatch(Call next, @Nullable Object array, long input, long output) {
    try {
      owner.health.check();
      backend.run(next, array, input, output);
    } catch (RuntimeException | Error e) {
      throw owner.health.fail(next, e);
    }
  }

  private void runDeferred(Call deferred, Runnable allReduce, TensorView values) {
    try {
      owner.health.check();
      allReduce.run();
    } catch (RuntimeException | Error e) {
      throw owner.health.fail(deferred, e);
    } finally {
      values.release();
    }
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
