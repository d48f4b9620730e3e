package io.gradring.spi;

import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Rendezvous;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A backend's collectives within one group. Arguments are already checked, and calls come one at a
 * time. Where there is an array, the input is an offset from the array's object.
 */
public interface Collectives {
  GroupTopology topology();

  /** Whether a small call takes well under a microsecond once all ranks are in it. */
  default boolean isInstant() {
    return false;
  }

  /** Refuses, with an {@link IllegalArgumentException}, a call that this backend cannot make. */
  default void checkSupported(CallSignature call) {}

  /** Whether it has sends and receives, and with them all-to-all and Adasum. */
  default boolean hasTransfers() {
    return true;
  }

  /**
   * Whether {@link #run} takes this call on tensors in its {@linkplain CallSignature#queued queued}
   * form.
   */
  default boolean canQueue(Collective collective) {
    return false;
  }

  /** Runs a barrier or a collective on data. One that works in place has only an input. */
  void run(CallSignature call, @Nullable Object array, long input, long output);

  /** Returns once every rank is known to be in this call, and moves no data. */
  void agree(CallSignature call);

  /** Either half may be absent, and neither names this rank. */
  void sendReceive(
      @Nullable CallSignature sending, long send, @Nullable CallSignature receiving, long receive);

  List<byte[]> allGatherBytes(CallSignature call, byte[] mine);

  /** Returns the bytes that the call's root gave. */
  byte[] broadcastBytes(CallSignature call, byte[] mine);

  /** Starts a group of some of these ranks, which meet through {@code rendezvous}. */
  Collectives subgroup(int[] members, Rendezvous rendezvous);
}
