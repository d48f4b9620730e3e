package io.gradring.core;

import static io.gradring.core.Call.NO_ROOT;
import static io.gradring.core.Collective.ALL_GATHER;
import static io.gradring.core.Collective.ALL_GATHER_OBJECT;
import static io.gradring.core.Collective.ALL_REDUCE;
import static io.gradring.core.Collective.ALL_TO_ALL;
import static io.gradring.core.Collective.BROADCAST;
import static io.gradring.core.Collective.BROADCAST_OBJECT;
import static io.gradring.core.Collective.RECEIVE;
import static io.gradring.core.Collective.REDUCE;
import static io.gradring.core.Collective.REDUCE_SCATTER;
import static io.gradring.core.Collective.SEND;
import static io.gradring.core.Collective.SPLIT;

import io.gradring.Backend;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Progress;
import io.gradring.Tensor;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link Communicator}: it checks a call, and gives it to a backend. */
final class CheckedCommunicator implements Communicator {
  private record SplitChoice(int color, int key, int newestGroup) {}

  private final Rank owner;
  private final Tensors tensors;
  private final Collectives backend;
  private final Dispatcher calls;
  private final int rank;
  private final int size;
  private final int localRank;
  private final int localSize;
  private @Nullable Adasum adasum;

  CheckedCommunicator(Rank owner, Collectives backend, int group, int rank) {
    int[] hosts = backend.hosts();
    this.owner = owner;
    this.tensors = owner.tensors;
    this.backend = backend;
    this.calls = new Dispatcher(owner, backend, group);
    this.rank = rank;
    this.size = hosts.length;
    this.localRank = Hosts.localRank(hosts, rank);
    this.localSize = Hosts.localSize(hosts, rank);
  }

  Dispatcher calls() {
    return calls;
  }

  Tensors tensors() {
    return tensors;
  }

  @Override
  public int rank() {
    return rank;
  }

  @Override
  public int size() {
    return size;
  }

  @Override
  public int localRank() {
    return localRank;
  }

  @Override
  public int localSize() {
    return localSize;
  }

  @Override
  public Backend backend() {
    return tensors.device().backend();
  }

  @Override
  public long stream() {
    return tensors.device().stream();
  }

  @Override
  public void report(Progress progress) {
    owner.health.supervisor().report(Objects.requireNonNull(progress, "progress"));
  }

  @Override
  public Tensor tensor(DataType type, long count) {
    return tensors.allocate(type, count);
  }

  @Override
  public Tensor wrap(long address, DataType type, long count) {
    return tensors.wrap(address, type, count);
  }

  @Override
  public void allReduce(Tensor values, Op op) {
    TensorView view = tensors.own(values);
    Arguments.reduction(ALL_REDUCE, view.type(), op);
    if (op == Op.ADASUM) {
      adasum(view, new long[] {view.count()});
    } else {
      calls.onTensors(ALL_REDUCE, view.count(), op, NO_ROOT, view, view);
    }
  }

  @Override
  public void allReduce(float[] values, Op op) {
    allReduce(values, DataType.FLOAT32, op);
  }

  @Override
  public void allReduce(double[] values, Op op) {
    allReduce(values, DataType.FLOAT64, op);
  }

  @Override
  public void allReduce(int[] values, Op op) {
    allReduce(values, DataType.INT32, op);
  }

  @Override
  public void allReduce(long[] values, Op op) {
    allReduce(values, DataType.INT64, op);
  }

  private void allReduce(Object array, DataType type, Op op) {
    Arguments.reduction(ALL_REDUCE, type, op);
    if (op != Op.ADASUM) {
      calls.onArray(ALL_REDUCE, array, type, op, NO_ROOT);
      return;
    }
    int length = Array.getLength(Arguments.present(ALL_REDUCE, "the array", array));
    try (TensorView staged = tensors.own(tensor(type, length))) {
      staged.write(array, type);
      allReduce(staged, op);
      staged.read(array, type);
    }
  }

  void adasum(Tensor values, long[] ends) {
    TensorView view = tensors.own(values);
    Call signature = checkedAllReduce(view, Op.ADASUM);
    Tensor held = tensors.hold(view);
    try {
      calls.composed(signature, () -> startedAdasum().allReduce(held, ends));
    } finally {
      view.release();
    }
  }

  private Adasum startedAdasum() {
    if (adasum == null) {
      adasum = new Adasum(this, backend.hosts(), owner.adasumForm);
    }
    return adasum;
  }

  private Call checkedAllReduce(TensorView values, Op op) {
    Arguments.reduction(ALL_REDUCE, values.type(), op);
    Call call = new Call().set(ALL_REDUCE, values.type(), values.count(), op, NO_ROOT);
    if (op != Op.ADASUM) {
      backend.checkSupported(call);
    } else if (owner.adasumForm == AdasumForm.HIERARCHICAL) {
      backend.checkSupported(new Call().set(ALL_REDUCE, values.type(), 0, Op.AVERAGE, NO_ROOT));
    }
    return call;
  }

  @Override
  public CompletableFuture<Void> allReduceAsync(Tensor values, Op op) {
    TensorView view = tensors.own(values);
    Call signature = checkedAllReduce(view, op);
    calls.checkUnreserved();
    Tensor held = tensors.hold(view);
    return calls.defer(signature, () -> allReduce(held, op), view::release);
  }

  @Override
  public void allReduceOnStream(Tensor values, Op op) {
    TensorView view = tensors.own(values);
    Arguments.reduction(ALL_REDUCE, view.type(), op);
    if (op == Op.ADASUM) {
      allReduce(view, op);
    } else {
      calls.allReduceOnStream(view, op);
    }
  }

  @Override
  public void synchronize() {
    calls.synchronize();
  }

  @Override
  public void broadcast(Tensor values, int root) {
    TensorView view = tensors.own(values);
    Arguments.rank(BROADCAST, root, size);
    calls.onTensors(BROADCAST, view.count(), null, root, view, view);
  }

  @Override
  public void broadcast(float[] values, int root) {
    broadcast(values, DataType.FLOAT32, root);
  }

  @Override
  public void broadcast(double[] values, int root) {
    broadcast(values, DataType.FLOAT64, root);
  }

  @Override
  public void broadcast(int[] values, int root) {
    broadcast(values, DataType.INT32, root);
  }

  @Override
  public void broadcast(long[] values, int root) {
    broadcast(values, DataType.INT64, root);
  }

  private void broadcast(Object array, DataType type, int root) {
    Arguments.rank(BROADCAST, root, size);
    calls.onArray(BROADCAST, array, type, null, root);
  }

  @Override
  public void reduce(Tensor values, Op op, int root) {
    TensorView view = tensors.own(values);
    Arguments.reduction(REDUCE, view.type(), op);
    Arguments.rank(REDUCE, root, size);
    calls.onTensors(REDUCE, view.count(), op, root, view, view);
  }

  @Override
  public void allGather(Tensor part, Tensor whole) {
    TensorView input = tensors.own(part);
    TensorView output = tensors.own(whole);
    Arguments.partOf(ALL_GATHER, input, output, rank, size);
    calls.onTensors(ALL_GATHER, input.count(), null, NO_ROOT, input, output);
  }

  @Override
  public void reduceScatter(Tensor whole, Tensor part, Op op) {
    TensorView input = tensors.own(whole);
    TensorView output = tensors.own(part);
    Arguments.reduction(REDUCE_SCATTER, input.type(), op);
    Arguments.partOf(REDUCE_SCATTER, output, input, rank, size);
    calls.onTensors(REDUCE_SCATTER, output.count(), op, NO_ROOT, input, output);
  }

  @Override
  public void allToAll(Tensor send, Tensor receive) {
    TensorView input = tensors.own(send);
    TensorView output = tensors.own(receive);
    Arguments.alike(ALL_TO_ALL, input, output);
    Arguments.apart(ALL_TO_ALL, input, output);
    if (input.count() % size != 0) {
      throw Arguments.refusal(ALL_TO_ALL, input + " does not divide into " + size + " parts");
    }
    calls.onTensors(ALL_TO_ALL, input.count() / size, null, NO_ROOT, input, output);
  }

  @Override
  public void send(Tensor values, int peer) {
    calls.transfer(tensors.own(values), otherRank(SEND, peer), null, NO_ROOT);
  }

  @Override
  public void receive(Tensor values, int peer) {
    calls.transfer(null, NO_ROOT, tensors.own(values), otherRank(RECEIVE, peer));
  }

  @Override
  public void sendReceive(Tensor send, int to, Tensor receive, int from) {
    TensorView input = tensors.own(send);
    TensorView output = tensors.own(receive);
    Arguments.apart(SEND, input, output);
    if (to == rank && from == rank) {
      Arguments.alike(SEND, input, output);
      calls.transferToSelf(input, output);
    } else {
      calls.transfer(input, otherRank(SEND, to), output, otherRank(RECEIVE, from));
    }
  }

  private int otherRank(Collective collective, int peer) {
    Arguments.rank(collective, peer, size);
    if (peer == rank) {
      throw Arguments.refusal(
          collective,
          "rank " + rank + " would wait for itself; it may only be both peers of a sendReceive");
    }
    return peer;
  }

  @Override
  public <V extends @Nullable Object> V broadcastObject(V value, int root) {
    Arguments.rank(BROADCAST_OBJECT, root, size);
    byte[] mine = rank == root ? owner.codec.encode(value) : new byte[0];
    return decode(calls.onBytes(BROADCAST_OBJECT, root, mine).get(root));
  }

  @Override
  public <V extends @Nullable Object> List<V> allGatherObject(V value) {
    List<V> values = new ArrayList<>();
    for (byte[] bytes : calls.onBytes(ALL_GATHER_OBJECT, NO_ROOT, owner.codec.encode(value))) {
      values.add(decode(bytes));
    }
    return values;
  }

  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals", "NullAway"})
  private <V extends @Nullable Object> V decode(byte[] bytes) {
    return (V) owner.codec.decode(bytes);
  }

  @Override
  public void barrier() {
    calls.barrier();
  }

  @Override
  public Communicator split(int color, int key) {
    return calls.compound(SPLIT, () -> startSubgroup(color, key));
  }

  private Communicator startSubgroup(int color, int key) {
    Rendezvous everyone = mine -> calls.onBytes(SPLIT, NO_ROOT, mine);
    List<SplitChoice> choices =
        everyone.exchange(new SplitChoice(color, key, owner.newestGroup), SplitChoice.class);
    List<Integer> members =
        IntStream.range(0, size)
            .filter(member -> choices.get(member).color() == color)
            .boxed()
            .sorted(Comparator.comparingInt(member -> choices.get(member).key()))
            .toList();
    // Two groups that share a rank never share an id.
    owner.newestGroup = 1 + choices.stream().mapToInt(SplitChoice::newestGroup).max().orElseThrow();
    Rendezvous subgroup = mine -> members.stream().map(everyone.exchange(mine)::get).toList();
    int[] ranks = members.stream().mapToInt(Integer::intValue).toArray();
    Collectives started = backend.subgroup(ranks, subgroup);
    return new CheckedCommunicator(owner, started, owner.newestGroup, members.indexOf(rank));
  }
}
