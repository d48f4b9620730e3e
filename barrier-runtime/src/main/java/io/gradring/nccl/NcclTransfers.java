package io.gradring.nccl;

import io.gradring.bridge.Nccl;
import io.gradring.core.Call;
import io.gradring.transport.Group;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** A group's sends and receives. The GPU must be current for every call. */
final class NcclTransfers {
  private final Nccl nccl;
  private final GpuDevice device;
  private final Group group;
  private final NcclCommunicator communicator;

  /** Takes a launch's status, and returns once the stream has finished. */
  private final IntConsumer await;

  NcclTransfers(
      Nccl nccl, GpuDevice device, Group group, NcclCommunicator communicator, IntConsumer await) {
    this.nccl = nccl;
    this.device = device;
    this.group = group;
    this.communicator = communicator;
    this.await = await;
  }

  void sendReceive(@Nullable Call sending, long send, @Nullable Call receiving, long receive) {
    long handle = communicator.forTransfers();
    long stream = device.stream();
    // Started before the check: one peer may come only after the other has been served.
    int status =
        grouped(
            () -> {
              if (sending != null && sending.count() > 0) {
                communicator.check(
                    nccl.send(send, sending.bytes(), sending.root(), handle, stream));
              }
              if (receiving != null && receiving.count() > 0) {
                communicator.check(
                    nccl.receive(receive, receiving.bytes(), receiving.root(), handle, stream));
              }
            });
    group.transfer(sending, 0, 0, receiving, 0, 0);
    await.accept(status);
  }

  /** Follows a blocking collective, where all ranks are known to be present. */
  void afterAgreement() {}

  int allToAll(long send, long receive, long partBytes, long stream) {
    long handle = communicator.forTransfers();
    return grouped(
        () -> {
          for (int peer = 0; peer < group.size(); peer++) {
            communicator.check(nccl.send(send + peer * partBytes, partBytes, peer, handle, stream));
            communicator.check(
                nccl.receive(receive + peer * partBytes, partBytes, peer, handle, stream));
          }
        });
  }

  /** Starts transfers that progress together. */
  private int grouped(Runnable transfers) {
    return communicator.connecting(
        () -> {
          communicator.check(nccl.groupStart());
          int status;
          try {
            transfers.run();
          } finally {
            status = nccl.groupEnd();
          }
          return status;
        });
  }
}
