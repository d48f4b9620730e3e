package io.gradring.comm;

import static io.gradring.signature.CallSignature.NO_ROOT;
import static io.gradring.signature.Collective.ALL_GATHER;
import static io.gradring.signature.Collective.ALL_GATHER_OBJECT;
import static io.gradring.signature.Collective.ALL_REDUCE;
import static io.gradring.signature.Collective.ALL_TO_ALL;
import static io.gradring.signature.Collective.BROADCAST;
import static io.gradring.signature.Collective.BROADCAST_OBJECT;
import static io.gradring.signature.Collective.RECEIVE;
import static io.gradring.signature.Collective.REDUCE;
import static io.gradring.signature.Collective.REDUCE_SCATTER;
import static io.gradring.signature.Collective.SEND;
import static io.gradring.signature.Collective.SPLIT;

import io.gradring.Backend;
import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.failure.DecommissionNotices;
import io.gradring.failure.RankFailure;
import io.gradring.failure.RankHealth;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import io.gradring.memory.TensorAllocator;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.spi.Collectives;
import io.gradring.transport.agreement.ExternalCallCheck;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.MessageRelay;
import io.gradring.transport.mesh.Rendezvous;
import java.lang.reflect.Array;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link Communicator}: it checks a call, and gives it to a backend. */
final class CheckedCommunicator implements InternalCommunicator {
  private record SplitChoice(int color, int key, int newestGroup) {}

  private final RankSession session;
  private final TensorAllocator tensors;
  private final Collectives backend;
  private final CallScheduler scheduler;
  private final Dispatcher dispatcher;
  private final int rank;
  private final int size;
  private final int localRank;
  private final int localSize;
  private final int processSize;
  private final boolean isFirstInProcess;
  private @Nullable Adasum adasum;

  CheckedCommunicator(RankSession session, Collectives backend, int group) {
    GroupTopology topology = backend.topology();
    this.session = session;
    this.tensors = session.tensors;
    this.backend = backend;
    this.scheduler = session.scheduler;
    this.dispatcher = new Dispatcher(session, backend, group);
    this.rank = topology.rank();
    this.size = topology.size();
    this.localRank = topology.localRank(rank);
    this.localSize = topology.localSize();
    this.processSize = topology.membersInProcess().length;
    this.isFirstInProcess = topology.membersInProcess()[0] == rank;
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
    return session.backend.device().stream();
  }

  @Override
  public void report(Progress progress) {
    session.health.supervisor().report(Objects.requireNonNull(progress, "progress"));
  }

  @Override
  public DeviceTensor tensor(DataType type, long count) {
    return tensors.allocate(type, count);
  }

  @Override
  public DeviceTensor privateTensor(DataType type, long count) {
    return tensors.allocatePrivate(type, count);
  }

  @Override
  public DeviceTensor own(Tensor tensor) {
    return tensors.own(tensor);
  }

  @Override
  public ScratchTensor newScratch() {
    return new ScratchTensor(tensors);
  }

  @Override
  public Runnable tensorScope() {
    return tensors.scope();
  }

  @Override
  public int processSize() {
    return processSize;
  }

  @Override
  public boolean isFirstInProcess() {
    return isFirstInProcess;
  }

  @Override
  public MemoryLimits memoryLimits() {
    return tensors.device().limits(localSize);
  }

  @Override
  public Kernels kernels() {
    return session.kernels;
  }

  @Override
  public CallScheduler scheduler() {
    return scheduler;
  }

  @Override
  public void finish() {
    session.finish();
  }

  @Override
  public RankHealth health() {
    return session.health;
  }

  @Override
  public boolean isInOneDomain() {
    return backend.topology().isInOneDomain();
  }

  @Override
  public RankResources resources() {
    return session.resources;
  }

  @Override
  public MessageRelay relayMessages(ReadableByteChannel outgoing, WritableByteChannel incoming) {
    return session.backend.transport().relayMessages(outgoing, incoming);
  }

  @Override
  public ExternalCallCheck newExternalCallCheck() {
    return session.backend.transport().newExternalCallCheck();
  }

  @Override
  public Map<String, String> fileSystemSettings() {
    return session.health.supervisor().fileSystemSettings();
  }

  @Override
  public Optional<DecommissionNotices> decommissionNotices() {
    return session.health.supervisor().decommissionNotices();
  }

  @Override
  public Tensor wrap(long address, DataType type, long count) {
    return tensors.wrap(address, type, count);
  }

  @Override
  public void allReduce(Tensor values, Op op) {
    DeviceTensor view = tensors.own(values);
    ArgumentChecks.reduction(ALL_REDUCE, view.type(), op);
    if (op == Op.ADASUM) {
      adasum(view, new long[] {view.count()});
    } else {
      dispatcher.onTensors(ALL_REDUCE, view.count(), op, NO_ROOT, view, view);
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
    ArgumentChecks.reduction(ALL_REDUCE, type, op);
    if (op != Op.ADASUM) {
      dispatcher.onArray(ALL_REDUCE, array, type, op, NO_ROOT);
      return;
    }
    int length = Array.getLength(ArgumentChecks.present(ALL_REDUCE, "the array", array));
    try (DeviceTensor staged = tensor(type, length)) {
      staged.write(array, type);
      allReduce(staged, op);
      staged.read(array, type);
    }
  }

  @Override
  public void adasum(Tensor values, long[] ends) {
    DeviceTensor view = tensors.own(values);
    CallSignature signature = checkedAllReduce(view, Op.ADASUM);
    Tensor held = tensors.hold(view);
    try {
      scheduler.checkUnreserved();
      scheduler.runBlocking(
          signature,
          () -> {
            dispatcher.agree(signature);
            startedAdasum().allReduce(held, ends);
          });
    } finally {
      view.release();
    }
  }

  @Override
  public void agreeOnAllReduce(DataType type, long count, Op op) {
    ArgumentChecks.reduction(ALL_REDUCE, type, op);
    CallSignature signature = new CallSignature().set(ALL_REDUCE, type, count, op, NO_ROOT);
    scheduler.runBlocking(signature, () -> dispatcher.agree(signature));
  }

  private Adasum startedAdasum() {
    if (adasum == null) {
      adasum = new Adasum(this, backend.topology(), session.adasumForm);
    }
    return adasum;
  }

  private CallSignature checkedAllReduce(DeviceTensor values, Op op) {
    ArgumentChecks.reduction(ALL_REDUCE, values.type(), op);
    CallSignature call =
        new CallSignature().set(ALL_REDUCE, values.type(), values.count(), op, NO_ROOT);
    backend.checkSupported(call);
    if (op == Op.ADASUM && session.adasumForm == AdasumForm.HIERARCHICAL) {
      backend.checkSupported(
          new CallSignature().set(ALL_REDUCE, values.type(), 0, Op.AVERAGE, NO_ROOT));
    }
    return call;
  }

  @Override
  public CompletableFuture<Void> allReduceAsync(Tensor values, Op op) {
    DeviceTensor view = tensors.own(values);
    CallSignature signature = checkedAllReduce(view, op);
    scheduler.checkUnreserved();
    Tensor held = tensors.hold(view);
    return scheduler.async(signature, () -> allReduce(held, op), view::release);
  }

  @Override
  public void allReduceOnStream(Tensor values, Op op) {
    DeviceTensor view = tensors.own(values);
    ArgumentChecks.reduction(ALL_REDUCE, view.type(), op);
    if (op == Op.ADASUM) {
      allReduce(view, op);
    } else {
      dispatcher.allReduceOnStream(view, op);
    }
  }

  @Override
  public void synchronize() {
    scheduler.checkUnreserved();
    scheduler.runBlocking(
        "synchronize",
        () -> {
          long began = System.nanoTime();
          session.backend.synchronize();
          session.health.meter().blocked(System.nanoTime() - began);
        });
  }

  @Override
  public void broadcast(Tensor values, int root) {
    DeviceTensor view = tensors.own(values);
    ArgumentChecks.rank(BROADCAST, root, size);
    dispatcher.onTensors(BROADCAST, view.count(), null, root, view, view);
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
    ArgumentChecks.rank(BROADCAST, root, size);
    dispatcher.onArray(BROADCAST, array, type, null, root);
  }

  @Override
  public void reduce(Tensor values, Op op, int root) {
    DeviceTensor view = tensors.own(values);
    ArgumentChecks.reduction(REDUCE, view.type(), op);
    ArgumentChecks.rank(REDUCE, root, size);
    dispatcher.onTensors(REDUCE, view.count(), op, root, view, view);
  }

  @Override
  public void allGather(Tensor part, Tensor whole) {
    DeviceTensor input = tensors.own(part);
    DeviceTensor output = tensors.own(whole);
    ArgumentChecks.partOf(ALL_GATHER, input, output, rank, size);
    dispatcher.onTensors(ALL_GATHER, input.count(), null, NO_ROOT, input, output);
  }

  @Override
  public void reduceScatter(Tensor whole, Tensor part, Op op) {
    DeviceTensor input = tensors.own(whole);
    DeviceTensor output = tensors.own(part);
    ArgumentChecks.reduction(REDUCE_SCATTER, input.type(), op);
    ArgumentChecks.partOf(REDUCE_SCATTER, output, input, rank, size);
    dispatcher.onTensors(REDUCE_SCATTER, output.count(), op, NO_ROOT, input, output);
  }

  @Override
  public void allToAll(Tensor send, Tensor receive) {
    DeviceTensor input = tensors.own(send);
    DeviceTensor output = tensors.own(receive);
    ArgumentChecks.alike(ALL_TO_ALL, input, output);
    ArgumentChecks.apart(ALL_TO_ALL, input, output);
    if (input.count() % size != 0) {
      throw ArgumentChecks.refusal(ALL_TO_ALL, input + " does not divide into " + size + " parts");
    }
    dispatcher.onTensors(ALL_TO_ALL, input.count() / size, null, NO_ROOT, input, output);
  }

  @Override
  public boolean hasTransfers() {
    return backend.hasTransfers();
  }

  @Override
  public void allGatherV(Tensor part, Tensor whole, long[] counts) {
    List<Tensor> parts = UnequalParts.cut(ALL_GATHER, whole, counts, size);
    DeviceTensor mine = tensors.own(part);
    DeviceTensor place = tensors.own(parts.get(rank));
    ArgumentChecks.alike(ALL_GATHER, mine, place);
    if (mine.address() != place.address()) {
      ArgumentChecks.apart(ALL_GATHER, mine, tensors.own(whole));
    }
    scheduler.checkUnreserved();
    scheduler.runBlocking(ALL_GATHER, () -> UnequalParts.allGather(this, part, parts));
  }

  @Override
  public void allToAllV(Tensor send, long[] sendCounts, Tensor receive, long[] receiveCounts) {
    ArgumentChecks.apartAndOfOneType(ALL_TO_ALL, tensors.own(send), tensors.own(receive));
    List<Tensor> sent = UnequalParts.cut(ALL_TO_ALL, send, sendCounts, size);
    List<Tensor> received = UnequalParts.cut(ALL_TO_ALL, receive, receiveCounts, size);
    scheduler.checkUnreserved();
    scheduler.runBlocking(ALL_TO_ALL, () -> UnequalParts.allToAll(this, sent, received));
  }

  @Override
  public void send(Tensor values, int peer) {
    dispatcher.transfer(tensors.own(values), otherRank(SEND, peer), null, NO_ROOT);
  }

  @Override
  public void receive(Tensor values, int peer) {
    dispatcher.transfer(null, NO_ROOT, tensors.own(values), otherRank(RECEIVE, peer));
  }

  @Override
  public void sendReceive(Tensor send, int to, Tensor receive, int from) {
    DeviceTensor input = tensors.own(send);
    DeviceTensor output = tensors.own(receive);
    ArgumentChecks.apart(SEND, input, output);
    if (to == rank && from == rank) {
      ArgumentChecks.alike(SEND, input, output);
      dispatcher.transferToSelf(input, output);
    } else {
      dispatcher.transfer(input, otherRank(SEND, to), output, otherRank(RECEIVE, from));
    }
  }

  private int otherRank(Collective collective, int peer) {
    ArgumentChecks.rank(collective, peer, size);
    if (peer == rank) {
      throw ArgumentChecks.refusal(
          collective,
          "rank " + rank + " would wait for itself; it may only be both peers of a sendReceive");
    }
    return peer;
  }

  @Override
  public <V extends @Nullable Object> V broadcastObject(V value, int root) {
    ArgumentChecks.rank(BROADCAST_OBJECT, root, size);
    byte[] mine = rank == root ? session.codec.encode(value) : new byte[0];
    return decode(dispatcher.broadcastBytes(root, mine));
  }

  @Override
  public <V extends @Nullable Object> List<V> allGatherObject(V value) {
    List<V> values = new ArrayList<>();
    for (byte[] bytes : dispatcher.allGatherBytes(ALL_GATHER_OBJECT, session.codec.encode(value))) {
      values.add(decode(bytes));
    }
    return values;
  }

  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals", "NullAway"})
  private <V extends @Nullable Object> V decode(byte[] bytes) {
    return (V) session.codec.decode(bytes);
  }

  @Override
  public void barrier() {
    dispatcher.barrier();
  }

  @Override
  public InternalCommunicator split(int color, int key) {
    scheduler.checkUnreserved();
    return scheduler.blocking(SPLIT, () -> startSubgroup(color, key));
  }

  @Override
  public InternalCommunicator subgroup(int[] members) {
    Arrays.stream(members).forEach(member -> ArgumentChecks.rank(SPLIT, member, size));
    if (Arrays.stream(members).distinct().count() < members.length
        || Arrays.stream(members).noneMatch(member -> member == rank)) {
      throw ArgumentChecks.refusal(
          SPLIT, Arrays.toString(members) + " must have rank " + rank + ", and no rank twice");
    }
    scheduler.checkUnreserved();
    return scheduler.blocking(SPLIT, () -> startSubgroup(members));
  }

  private InternalCommunicator startSubgroup(int[] members) {
    Rendezvous subgroup = new MemberRendezvous(this, members);
    int digest = Arrays.hashCode(members);
    List<SplitChoice> choices =
        subgroup.exchange(new SplitChoice(digest, 0, session.newestGroup), SplitChoice.class);
    if (choices.stream().anyMatch(choice -> choice.color() != digest)) {
      throw RankFailure.primary("ranks " + Arrays.toString(members) + " name different members");
    }
    return startSubgroup(members, subgroup, choices);
  }

  private InternalCommunicator startSubgroup(int color, int key) {
    Rendezvous everyone = mine -> dispatcher.allGatherBytes(SPLIT, mine);
    List<SplitChoice> choices =
        everyone.exchange(new SplitChoice(color, key, session.newestGroup), SplitChoice.class);
    List<Integer> members =
        IntStream.range(0, size)
            .filter(member -> choices.get(member).color() == color)
            .boxed()
            .sorted(Comparator.comparingInt(member -> choices.get(member).key()))
            .toList();
    Rendezvous subgroup = mine -> members.stream().map(everyone.exchange(mine)::get).toList();
    return startSubgroup(members.stream().mapToInt(Integer::intValue).toArray(), subgroup, choices);
  }

  private InternalCommunicator startSubgroup(
      int[] members, Rendezvous subgroup, List<SplitChoice> choices) {
    // Two groups that share a rank never share an id.
    session.newestGroup =
        1 + choices.stream().mapToInt(SplitChoice::newestGroup).max().orElseThrow();
    return new CheckedCommunicator(
        session, backend.subgroup(members, subgroup), session.newestGroup);
  }
}
