package io.gradring.backend.nccl;

import io.gradring.backend.gpu.GpuDevice;
import io.gradring.bridge.Nccl;
import io.gradring.signature.CallSignature;
import io.gradring.transport.Group;
import io.gradring.transport.agreement.TransferHandshake;
import io.gradring.transport.agreement.TransferHandshake.Halves;
import java.util.BitSet;
import java.util.function.IntConsumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A group's sends and receives. The GPU must be current for every call.
 *
 * <p>Two things forbid a launch before the peer is known to be ready. NCCL connects to all the new
 * peers of a launch before it moves anything, and one peer may come only after the other has been
 * served. And a rank that has yet to arrive may be allocating, which can wait for any kernel of its
 * JVM. Where either applies, the peers are served one at a time, as each becomes ready.
 */
final class NcclTransfers {
  private final Nccl nccl;
  private final GpuDevice device;
  private final Group group;
  private final NcclCommunicator communicator;
  private final TransferHandshake handshake;

  /** Takes a launch's status, and returns once the stream has finished. */
  private final IntConsumer await;

  private final BitSet sharingAJvm = new BitSet();

  // NCCL connects each direction on its first use.
  private final BitSet sentTo = new BitSet();
  private final BitSet receivedFrom = new BitSet();

  NcclTransfers(
      Nccl nccl, GpuDevice device, Group group, NcclCommunicator communicator, IntConsumer await) {
    this.nccl = nccl;
    this.device = device;
    this.group = group;
    this.communicator = communicator;
    this.await = await;
    this.handshake = group.newHandshake(this::checkGpu);
    for (int member = 0; member < group.size(); member++) {
      sharingAJvm.set(member, group.topology().sharesProcess(member));
    }
  }

  void sendReceive(
      @Nullable CallSignature sending, long send, @Nullable CallSignature receiving, long receive) {
    handshake.begin(sending, receiving);
    if (mayLaunchAtOnce(sending, sentTo) && mayLaunchAtOnce(receiving, receivedFrom)) {
      int status = launch(sending, send, receiving, receive);
      handshake.confirm(Halves.BOTH);
      await.accept(status);
    } else {
      while (!handshake.isDone()) {
        Halves next = handshake.next();
        // The peer's kernel must not wait for earlier work here, which may wait for other ranks.
        await.accept(Nccl.SUCCESS);
        handshake.confirm(next);
        await.accept(
            launch(
                next.sends() ? sending : null, send, next.receives() ? receiving : null, receive));
      }
    }
  }

  int allToAll(long send, long receive, long partBytes, long stream) {
    sentTo.set(0, group.size());
    receivedFrom.set(0, group.size());
    return grouped(
        handle -> {
          for (int peer = 0; peer < group.size(); peer++) {
            communicator.check(nccl.send(send + peer * partBytes, partBytes, peer, handle, stream));
            communicator.check(
                nccl.receive(receive + peer * partBytes, partBytes, peer, handle, stream));
          }
        });
  }

  private boolean mayLaunchAtOnce(@Nullable CallSignature half, BitSet connected) {
    return half == null
        || (connected.get(half.root())
            && !sharingAJvm.get(half.root())
            && !sharingAJvm.get(group.rank()));
  }

  private int launch(
      @Nullable CallSignature sending, long send, @Nullable CallSignature receiving, long receive) {
    CallSignature out = unlessEmpty(sending, sentTo);
    CallSignature in = unlessEmpty(receiving, receivedFrom);
    long stream = device.stream();
    return grouped(
        handle -> {
          if (out != null) {
            communicator.check(nccl.send(send, out.bytes(), out.root(), handle, stream));
          }
          if (in != null) {
            communicator.check(nccl.receive(receive, in.bytes(), in.root(), handle, stream));
          }
        });
  }

  /** Returns the half if NCCL is to see it, and then counts its peer as connected. */
  private static @Nullable CallSignature unlessEmpty(
      @Nullable CallSignature half, BitSet connected) {
    if (half == null || half.count() == 0) {
      return null;
    }
    connected.set(half.root());
    return half;
  }

  /** Starts transfers that progress together. */
  private int grouped(LongConsumer transfers) {
    return communicator.connecting(
        handle -> {
          communicator.check(nccl.groupStart());
          int status;
          try {
            transfers.accept(handle);
          } finally {
            status = nccl.groupEnd();
          }
          return status;
        });
  }

  /** A peer may be late because work here has failed. The stream's query throws if it has. */
  private void checkGpu() {
    communicator.checkNotAborted();
    communicator.checkAsyncError();
    boolean unused = device.currentStream().isIdle();
  }
}
