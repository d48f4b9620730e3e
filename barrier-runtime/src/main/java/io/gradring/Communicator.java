package io.gradring;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One rank's end of a group of workers.
 *
 * <p>Every rank must make the same collective calls in the same order. Ranks that differ get a
 * {@link GradringException} that shows both calls, and after any such exception the run has failed.
 * A wrong argument is an {@link IllegalArgumentException}, which leaves the communicator usable.
 *
 * <p>A call that is not named {@code Async} or {@code OnStream} has finished when it returns. Calls
 * take effect in the order they were made, also across communicators made by {@link #split}. The
 * caller's own GPU work on a tensor must have finished, or be queued on {@link #stream()}.
 */
public interface Communicator {
  /** From 0 to {@code size() - 1}. */
  int rank();

  int size();

  /** This rank's place among the ranks on its host. */
  int localRank();

  int localSize();

  Backend backend();

  /** Allocates a zeroed tensor. This is a local call. */
  Tensor tensor(DataType type, long count);

  /** Views the caller's own memory on this backend, which must outlive every call that uses it. */
  Tensor wrap(long address, DataType type, long count);

  /** Replaces the values on every rank with their reduction, which has the same bits on all. */
  void allReduce(Tensor values, Op op);

  void allReduce(float[] values, Op op);

  void allReduce(double[] values, Op op);

  void allReduce(int[] values, Op op);

  void allReduce(long[] values, Op op);

  /**
   * Starts an allreduce and returns. Leave the tensor alone until the future completes. That
   * happens on the rank's communication thread, so a callback must be short and must not wait for a
   * collective. Cancelling the future does not stop the call.
   */
  CompletableFuture<Void> allReduceAsync(Tensor values, Op op);

  /**
   * Queues an allreduce on {@link #stream()} and returns, so that the host can run ahead of the
   * GPU. Later work on that stream sees the result, and the tensor may be closed at once. Every
   * rank must use this form for the call. On the host backend, and for {@link Op#ADASUM}, it is
   * {@link #allReduce}.
   *
   * <p>A failure is thrown by a later call: at the latest by {@link #synchronize}, a call that
   * waits, or {@link Tensor#copyTo(float[])}. Synchronize before you copy a result from the GPU by
   * other means.
   */
  void allReduceOnStream(Tensor values, Op op);

  /**
   * Waits for this rank's calls and for all work on {@link #stream()}, and throws what went wrong
   * in them. This is a local call.
   */
  void synchronize();

  /** Replaces the values on every rank with those of {@code root}. */
  void broadcast(Tensor values, int root);

  void broadcast(float[] values, int root);

  void broadcast(double[] values, int root);

  void broadcast(int[] values, int root);

  void broadcast(long[] values, int root);

  /** Replaces the values of {@code root} with the reduction, and leaves the others as they were. */
  void reduce(Tensor values, Op op, int root);

  /**
   * Fills {@code whole} with every rank's part, in rank order. A part may be its own slice of it.
   */
  void allGather(Tensor part, Tensor whole);

  /**
   * Gives rank {@code i} the {@code i}th part of the reduction. It may be that slice of the whole.
   */
  void reduceScatter(Tensor whole, Tensor part, Op op);

  /**
   * Part {@code j} of rank {@code i}'s {@code send} becomes part {@code i} of {@code j}'s receive.
   */
  void allToAll(Tensor send, Tensor receive);

  /** Waits until {@code peer} receives. Ranks that send to each other need {@link #sendReceive}. */
  void send(Tensor values, int peer);

  void receive(Tensor values, int peer);

  /**
   * Sends and receives at once, so that a ring of such calls cannot deadlock. Where {@code to} and
   * {@code from} are one peer, that peer must call this too.
   */
  void sendReceive(Tensor send, int to, Tensor receive, int from);

  /** Returns the value of {@code root}: up to 64 MiB, through Kryo. Other ranks may pass null. */
  <V extends @Nullable Object> V broadcastObject(V value, int root);

  /** Returns every rank's value, in rank order: up to 64 MiB each, through Kryo. */
  <V extends @Nullable Object> List<V> allGatherObject(V value);

  /** Returns once every rank has called it. */
  void barrier();

  /**
   * Groups the ranks that pass the same {@code color}, ordered by {@code key} and then by their
   * rank here. The new communicator shares this rank's tensors, and lasts until the worker returns.
   */
  Communicator split(int color, int key);

  /**
   * Tells the driver how far the run has come, without waiting. It is cheap enough for every step.
   * Only the reports of the run's rank 0 are shown, so all ranks may call it alike.
   */
  void report(Progress progress);

  /** The CUDA stream that calls are ordered after; 0 on the host backend. */
  long stream();
}
