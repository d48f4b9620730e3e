package io.gradring.core;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A backend's collectives within one group. Arguments are already checked, and calls come one at a
 * time. Where there is an array, the input is an offset from the array's object.
 */
public interface Collectives {
  /** For each rank, a number that the ranks on its host share. */
  int[] hosts();

  /** Whether a small call takes well under a microsecond once all ranks are in it. */
  default boolean isInstant() {
    return false;
  }

  /** Refuses, with an {@link IllegalArgumentException}, a reduction that this backend cannot do. */
  default void checkSupported(Call reduction) {}

  /**
   * Whether {@link #run} takes this call on tensors in its {@linkplain Call#queued queued} form.
   */
  default boolean canQueue(Collective collective) {
    return false;
  }

  /** Runs a barrier or a collective on data. One that works in place has only an input. */
  void run(Call call, @Nullable Object array, long input, long output);

  /** Returns once every rank is known to be in this call, and moves no data. */
  void agree(Call call);

  /** Either half may be absent, and neither names this rank. */
  void sendReceive(@Nullable Call sending, long send, @Nullable Call receiving, long receive);

  List<byte[]> allGatherBytes(Call call, byte[] mine);

  /** Starts a group of some of these ranks, which meet through {@code rendezvous}. */
  Collectives subgroup(int[] members, Rendezvous rendezvous);
}
