package io.gradring.nccl;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.CudaStream;
import io.gradring.bridge.Nccl;
import io.gradring.core.Call;
import io.gradring.core.Collective;
import io.gradring.core.Collectives;
import io.gradring.core.Rendezvous;
import io.gradring.core.Waiter;
import io.gradring.transport.Group;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A group's collectives through NCCL. NCCL never compares the ranks' calls, so every call is also
 * checked with all ranks through the group: a blocking one before it returns, and a queued one by
 * {@link QueuedCalls}.
 */
final class NcclCollectives implements Collectives, Waiter.Subject {
  private static final int BYTES = NcclCodes.of(DataType.UINT8);

  private final NcclEngine engine;
  private final Nccl nccl;
  private final GpuDevice device;
  private final Group group;
  private final NcclCommunicator communicator;
  private final NcclTransfers transfers;
  private final Waiter waiter;
  private final Siblings siblings;
  private final boolean hasSiblings;
  private Object operation = "the start";

  NcclCollectives(NcclEngine engine, Group group, Rendezvous rendezvous) {
    this.engine = engine;
    this.nccl = engine.nccl;
    this.device = engine.device;
    this.group = group;
    this.communicator = engine.newCommunicator();
    this.waiter = new Waiter(engine.health, engine.options.callLimit());
    this.transfers =
        new NcclTransfers(
            nccl, device, group, communicator, status -> await(status, device.currentStream()));
    device.makeCurrent();
    // The id names a listener in this process, so it is made only now that all ranks are ready.
    byte[] id = rendezvous.exchange(group.rank() == 0 ? nccl.uniqueId() : new byte[0]).get(0);
    Waiter startWaiter = new Waiter(engine.health, engine.options.startLimit());
    this.hasSiblings = group.sharesProcess(group.rank());
    this.siblings =
        Siblings.meetDuring(
            () ->
                communicator.start(
                    id,
                    group.size(),
                    group.rank(),
                    engine.options.blockingLaunch(),
                    startWaiter,
                    this),
            id,
            group);
  }

  @Override
  public boolean canQueue(Collective collective) {
    return collective != Collective.BARRIER && collective != Collective.ALL_TO_ALL;
  }

  @Override
  public int[] hosts() {
    return group.hosts();
  }

  @Override
  public void checkSupported(Call reduction) {
    if (!nccl.isAtLeast(10)
        && (reduction.op() == Op.AVERAGE || reduction.type() == DataType.BFLOAT16)) {
      throw new IllegalArgumentException(
          "Cannot "
              + reduction.collective()
              + " "
              + reduction.type()
              + " with "
              + reduction.op()
              + ": AVERAGE and BFLOAT16 need NCCL 2.10, and this is "
              + nccl.version());
    }
  }

  @Override
  public void run(Call call, @Nullable Object array, long input, long output) {
    if (call.isQueued()) {
      enqueue(call.copy(), input, output);
      return;
    }
    if (array == null) {
      runOnDevice(call, call.count(), input, output);
      return;
    }
    long staged = device.scratch(call.bytes());
    boolean broadcast = call.collective() == Collective.BROADCAST;
    if (!broadcast || call.root() == group.rank()) {
      device.write(array, call.type(), staged, call.type(), call.count());
    }
    runOnDevice(call, call.count(), staged, staged);
    if (!broadcast || call.root() != group.rank()) {
      device.read(staged, call.type(), array, call.type(), call.count());
    }
  }

  @Override
  public void agree(Call call) {
    runOnDevice(call, 0, 0, 0);
  }

  @Override
  public void sendReceive(
      @Nullable Call sending, long send, @Nullable Call receiving, long receive) {
    operation = Objects.requireNonNull(sending == null ? receiving : sending);
    try {
      device.makeCurrent();
      engine.queued.confirm();
      transfers.sendReceive(sending, send, receiving, receive);
    } catch (RuntimeException | Error e) {
      CompletableFuture<Void> unused = engine.abort();
      throw e;
    }
  }

  @Override
  public List<byte[]> allGatherBytes(Call call, byte[] mine) {
    engine.queued.confirm();
    return group.allGatherBytes(call, mine);
  }

  @Override
  public Collectives subgroup(int[] members, Rendezvous rendezvous) {
    return new NcclCollectives(engine, group.subgroup(members, rendezvous), rendezvous);
  }

  @Override
  public String operation() {
    return operation.toString();
  }

  @Override
  public boolean isForLatecomer() {
    return false;
  }

  @Override
  public String waitingFor() {
    return "NCCL, or for earlier work on a rank's stream";
  }

  @Override
  public void inspect() {
    // While calls are queued, the sockets are the watchdog's.
    if (!(operation instanceof Call call && call.isQueued())) {
      group.checkConnections();
    }
    communicator.checkAsyncError();
  }

  private void runOnDevice(Call call, long count, long input, long output) {
    CudaStream stream = device.currentStream();
    operation = call;
    try {
      device.makeCurrent();
      engine.queued.confirm();
      group.begin(call);
      if (count == 0) {
        await(Nccl.SUCCESS, stream);
        confirm();
      } else if (group.isInOneDomain() || hasSiblings) {
        // Through shared memory the check is nearly free, and with siblings it must come first.
        confirm();
        await(launch(call, input, output, stream.address()), stream);
      } else {
        int status = launch(call, input, output, stream.address());
        confirm();
        await(status, stream);
      }
    } catch (RuntimeException | Error e) {
      CompletableFuture<Void> unused = engine.abort();
      throw e;
    }
  }

  private void enqueue(Call call, long input, long output) {
    CudaStream stream = device.currentStream();
    operation = call;
    try {
      device.makeCurrent();
      device.limitLead();
      engine.queued.admit(group, call);
      if (hasSiblings) {
        awaitSiblings(call);
      }
      if (call.count() > 0) {
        communicator.settle(launch(call, input, output, stream.address()), waiter, this);
        engine.queued.track(call, stream);
      }
    } catch (RuntimeException | Error e) {
      CompletableFuture<Void> unused = engine.abort();
      throw e;
    }
  }

  /** A split may leave a sibling outside, which one of its members could be waiting for. */
  private void awaitSiblings(Call call) {
    if (call.group() == 0) {
      waiter.until(() -> siblings.reach(call.sequence()), engine.queued);
    } else {
      engine.queued.confirm();
    }
  }

  private void confirm() {
    group.agree();
    group.end();
  }

  private int launch(Call call, long input, long output, long stream) {
    if (call.collective() == Collective.ALL_TO_ALL) {
      return transfers.allToAll(input, output, call.bytes(), stream);
    }
    int type = NcclCodes.of(call.type());
    int op = NcclCodes.of(call.op());
    return communicator.collective(
        handle ->
            switch (call.collective()) {
              case ALL_REDUCE -> nccl.allReduce(input, call.count(), type, op, handle, stream);
              case BROADCAST ->
                  nccl.broadcast(input, call.bytes(), BYTES, call.root(), handle, stream);
              case REDUCE ->
                  nccl.reduce(input, call.count(), type, op, call.root(), handle, stream);
              case ALL_GATHER -> nccl.allGather(input, output, call.bytes(), handle, stream);
              default -> nccl.reduceScatter(input, output, call.count(), type, op, handle, stream);
            });
  }

  private void await(int status, CudaStream stream) {
    communicator.settle(status, waiter, this);
    while (!stream.isIdle()) {
      waiter.pause(this);
    }
    // NCCL's kernels also end when it gives up on a peer or is aborted, and leave a wrong result.
    communicator.checkAsyncError();
    communicator.checkNotAborted();
    engine.queued.checkResults();
  }
}
