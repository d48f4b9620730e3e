package io.gradring.transport.shm;

import io.gradring.bridge.RawMemory;
import io.gradring.failure.RankFailure;
import io.gradring.signature.CallSignature;
import java.io.IOException;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * Where the ranks of a group that share memory meet, step by step. In a step each rank fills its
 * draft and calls {@link #sync}; then all read what the others posted.
 *
 * <p>A rank has two slots and uses them in turn. It reuses one only after everyone has posted the
 * step between, which they do after they have finished reading.
 *
 * <pre>
 *   0    the step, written last, which publishes the slot; -1 once the rank has failed
 *   8    the call's signature, three words
 *   32   a short payload, in the same cache line; or the tensor's offset, size, index and start
 *   64   a longer payload
 * </pre>
 */
public final class SharedSlots {
  /** The call that the steps belong to, and how it waits. Ranks are those of the whole run. */
  public interface Caller {
    CallSignature call();

    void beginWait();

    /** Gives way for a moment, until the rank may have posted this step. */
    void pauseForStep(int worldRank, long step);

    /** Wakes the ranks that sleep until everyone has posted this step. */
    void stepCompleted(long step);

    String name(int worldRank);
  }

  private static final long FAILED = -1;
  private static final int SIGNATURE = 8;
  private static final int SHORT_PAYLOAD = SIGNATURE + 24;
  private static final int PAYLOAD = 64;

  private final Caller caller;
  private final HostArenas arenas;
  private final SharedArena own;
  private final Slab memory;
  private final int[] worldRanks;
  private final long[] bases;
  private final long[] tensors;
  private final int rank;
  private final int capacity;
  private final long stride;
  private long step;

  /** Reserves this rank's slots. {@link #mapPeer} must follow for each of the others. */
  public SharedSlots(Caller caller, HostArenas arenas, int[] worldRanks, int rank, int capacity)
      throws IOException {
    this.caller = caller;
    this.arenas = arenas;
    this.worldRanks = worldRanks;
    this.bases = new long[worldRanks.length];
    this.tensors = new long[worldRanks.length];
    this.rank = rank;
    this.capacity = capacity;
    this.stride = bytesFor(capacity) / 2;
    this.own = arenas.findLocal(worldRanks[rank]).orElseThrow();
    this.memory = own.carveFixed(bytesFor(capacity));
    bases[rank] = memory.address();
  }

  /** Slots are padded so that no two share a pair of cache lines, which CPUs fetch together. */
  public static long bytesFor(int capacity) {
    return 2 * ((PAYLOAD + capacity + 127L) & -128);
  }

  /** Where this rank's slots are in its arena. */
  public long offset() {
    return memory.offset();
  }

  public void mapPeer(int peer, long offset) throws IOException {
    bases[peer] = arenas.of(worldRanks[peer]).fixed(offset, bytesFor(capacity));
  }

  public int rank() {
    return rank;
  }

  public int size() {
    return bases.length;
  }

  /** The peer's rank in the whole run. */
  public int worldRank(int peer) {
    return worldRanks[peer];
  }

  /** The most that one step carries for each rank. */
  public int capacity() {
    return capacity;
  }

  /** Where to put a payload of {@code bytes} for the next step. */
  public long draft(long bytes) {
    return slot(rank, step + 1) + payloadOffset(bytes);
  }

  /** Where the payload of {@code bytes} is that {@code peer} posted in the last step. */
  public long posted(int peer, long bytes) {
    return slot(peer, step) + payloadOffset(bytes);
  }

  /** Posts the draft, and waits until every rank has posted the same call. */
  public void sync() {
    CallSignature call = caller.call();
    long mine = slot(rank, ++step);
    RawMemory.putLong(mine + SIGNATURE, call.position());
    RawMemory.putLong(mine + SIGNATURE + 8, call.shape());
    RawMemory.putLong(mine + SIGNATURE + 16, call.count());
    RawMemory.release(mine, step);
    for (int peer = 0; peer < bases.length; peer++) {
      if (peer != rank) {
        await(peer, call);
      }
    }
    caller.stepCompleted(step);
  }

  /**
   * Takes one step, and returns whether every rank's range lies in shared memory. If so, {@link
   * #tensor} finds them, and a last {@link #sync} must follow their use.
   */
  public boolean shareTensors(@Nullable Object array, long address, long bytes) {
    Slab slab = array == null ? own.find(address, bytes) : null;
    long draft = draft(0);
    RawMemory.putLong(draft, slab == null ? 0 : slab.offset());
    if (slab != null) {
      RawMemory.putLong(draft + 8, slab.bytes());
      RawMemory.putLong(draft + 16, slab.index());
      RawMemory.putLong(draft + 24, address - slab.address());
    }
    sync();
    boolean shared = slab != null;
    for (int peer = 0; shared && peer < bases.length; peer++) {
      shared = RawMemory.getLong(posted(peer, 0)) != 0;
    }
    for (int peer = 0; shared && peer < bases.length; peer++) {
      tensors[peer] = peer == rank ? address : locate(peer);
    }
    return shared;
  }

  public long tensor(int peer) {
    return tensors[peer];
  }

  /**
   * Takes back what this rank has posted. A rank that fails goes on to free or reuse its tensor,
   * and a peer that is still reading it must not take the rank's last step for a promise that it
   * stayed.
   */
  public void withdraw() {
    own.keepMappings();
    RawMemory.release(slot(rank, 0), FAILED);
    RawMemory.release(slot(rank, 1), FAILED);
    VarHandle.fullFence();
  }

  /** Reads the call that {@code peer} has posted for a step which this rank has not reached. */
  public boolean peekAhead(int peer, CallSignature call) {
    long theirs = slot(peer, step + 1);
    if (RawMemory.acquire(theirs) != step + 1) {
      return false;
    }
    call.decode(
        RawMemory.getLong(theirs + SIGNATURE),
        RawMemory.getLong(theirs + SIGNATURE + 8),
        RawMemory.getLong(theirs + SIGNATURE + 16));
    return true;
  }

  /** Fails if any rank has withdrawn, whether or not it is the one that is waited for. */
  public void checkPeers() {
    for (int peer = 0; peer < bases.length; peer++) {
      if (peer != rank && RawMemory.acquire(slot(peer, 0)) == FAILED) {
        throw lost(peer);
      }
    }
  }

  private RankFailure lost(int peer) {
    return RankFailure.secondary("lost " + caller.name(worldRanks[peer]) + ": it has failed", null);
  }

  private long locate(int peer) {
    long at = posted(peer, 0);
    return arenas
            .of(worldRanks[peer])
            .tensor(
                (int) RawMemory.getLong(at + 16), RawMemory.getLong(at), RawMemory.getLong(at + 8))
        + RawMemory.getLong(at + 24);
  }

  private void await(int peer, CallSignature call) {
    long theirs = slot(peer, step);
    caller.beginWait();
    for (long seen; (seen = RawMemory.acquire(theirs)) != step; ) {
      if (seen == FAILED) {
        throw lost(peer);
      }
      caller.pauseForStep(worldRanks[peer], step);
    }
    long position = RawMemory.getLong(theirs + SIGNATURE);
    long shape = RawMemory.getLong(theirs + SIGNATURE + 8);
    long count = RawMemory.getLong(theirs + SIGNATURE + 16);
    if (!call.is(position, shape, count)) {
      throw call.mismatch(worldRanks[peer], new CallSignature().decode(position, shape, count));
    }
  }

  private long slot(int peer, long ofStep) {
    return bases[peer] + (ofStep & 1) * stride;
  }

  private static int payloadOffset(long bytes) {
    return bytes <= PAYLOAD - SHORT_PAYLOAD ? SHORT_PAYLOAD : PAYLOAD;
  }
}
