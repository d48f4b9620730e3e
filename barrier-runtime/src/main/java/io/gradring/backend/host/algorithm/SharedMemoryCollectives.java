package io.gradring.backend.host.algorithm;

import io.gradring.backend.host.loops.Fold;
import io.gradring.bridge.RawMemory;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/**
 * Collectives among ranks that share memory. Where every rank's data is in a shared tensor, each
 * reads the others' in place; otherwise it passes through the shared slots in cache-sized pieces.
 * Either way a reduction folds all ranks' values at once, in rank order, so both give the same
 * bits.
 */
final class SharedMemoryCollectives {
  /** Keeps each fold short: a plain Java loop holds up the garbage collector while it runs. */
  private static final long LONGEST_FOLD = 4 << 20;

  private final SharedSlots slots;
  private final Fold fold;
  private final int rank;
  private final int size;
  private final long slotsOnly;

  /** What a rank posts for each other rank in one step. */
  private final long cell;

  private final Shares even = new Shares();

  SharedMemoryCollectives(SharedSlots slots, CollectiveBuffers buffers) {
    this.slots = slots;
    this.fold = buffers.fold;
    this.rank = slots.rank();
    this.size = slots.size();
    this.slotsOnly = Math.min(slots.capacity(), buffers.thresholds.slotsOnly() / (size - 1));
    this.cell = slots.capacity() / size / Shares.CACHE_LINE * (long) Shares.CACHE_LINE;
  }

  int rank() {
    return rank;
  }

  void allReduce(@Nullable Object array, long values, long bytes) {
    if (bytes <= slotsOnly) {
      RawMemory.copy(array, values, null, slots.draft(bytes), bytes);
      slots.sync();
      for (int peer = 0; peer < size; peer++) {
        fold.source(slots.posted(peer, bytes));
      }
      fold.target(array, values).run(bytes);
    } else if (slots.shareTensors(array, values, bytes)) {
      allReduceInPlace(even.even(bytes, size));
    } else {
      allReduceThroughSlots(array, values, even.even(bytes, size));
    }
  }

  /** Reduces this rank's share of everyone's {@code whole} into {@code part}. */
  void reduceScatter(long whole, Shares shares, long part) {
    if (isInPlace(null, whole, shares.total())) {
      for (long done = 0; done < shares.bytes(rank); done += LONGEST_FOLD) {
        sourceTensors(shares.start(rank) + done);
        fold.target(part + fold.targetBytes(done)).run(shares.bytes(rank, done, LONGEST_FOLD));
      }
      slots.sync();
      return;
    }
    for (long done = 0; done == 0 || done < shares.largest(); done += cell) {
      draftCells(null, whole, shares, done);
      slots.sync();
      sourceCells(null, whole + shares.start(rank) + done);
      fold.target(part + fold.targetBytes(done)).run(shares.bytes(rank, done, cell));
    }
  }

  /** Fills {@code whole}, of which this rank holds its own share, with the others' shares. */
  void allGather(@Nullable Object array, long whole, Shares shares) {
    if (isInPlace(array, whole, shares.total())) {
      for (int distance = 1; distance < size; distance++) {
        int peer = (rank + distance) % size;
        RawMemory.copy(
            slots.tensor(peer) + shares.start(peer),
            whole + shares.start(peer),
            shares.bytes(peer));
      }
      slots.sync();
      return;
    }
    long window = Math.max(1, Math.min(slots.capacity(), shares.largest()));
    for (long done = 0; done == 0 || done < shares.largest(); done += window) {
      RawMemory.copy(
          array,
          whole + shares.start(rank) + done,
          null,
          slots.draft(window),
          shares.bytes(rank, done, window));
      slots.sync();
      for (int peer = 0; peer < size; peer++) {
        if (peer != rank) {
          RawMemory.copy(
              null,
              slots.posted(peer, window),
              array,
              whole + shares.start(peer) + done,
              shares.bytes(peer, done, window));
        }
      }
    }
  }

  void allToAll(long send, long receive, Shares parts) {
    long own = parts.start(rank);
    if (isInPlace(null, send, parts.total())) {
      for (int distance = 0; distance < size; distance++) {
        int peer = (rank + distance) % size;
        RawMemory.copy(slots.tensor(peer) + own, receive + parts.start(peer), parts.largest());
      }
      slots.sync();
      return;
    }
    for (long done = 0; done == 0 || done < parts.largest(); done += cell) {
      draftCells(null, send, parts, done);
      slots.sync();
      for (int peer = 0; peer < size; peer++) {
        long from = peer == rank ? send + own + done : postedCell(peer, rank);
        RawMemory.copy(from, receive + parts.start(peer) + done, parts.bytes(rank, done, cell));
      }
    }
  }

  private boolean isInPlace(@Nullable Object array, long address, long bytes) {
    return bytes > slotsOnly && slots.shareTensors(array, address, bytes);
  }

  private void allReduceInPlace(Shares shares) {
    for (long done = 0; done < shares.bytes(rank); done += LONGEST_FOLD) {
      long offset = shares.start(rank) + done;
      sourceTensors(offset);
      for (int peer = 0; peer < size; peer++) {
        fold.target(slots.tensor(peer) + offset);
      }
      fold.run(shares.bytes(rank, done, LONGEST_FOLD));
    }
    slots.sync();
  }

  /** A rank's own cell is free, so each step also carries the result of the step before in it. */
  private void allReduceThroughSlots(@Nullable Object array, long values, Shares shares) {
    for (long done = 0; done < shares.largest() + cell; done += cell) {
      draftCells(array, values, shares, done);
      slots.sync();
      for (int peer = 0; peer < size && done > 0; peer++) {
        if (peer != rank) {
          long result = values + shares.start(peer) + done - cell;
          RawMemory.copy(
              null, postedCell(peer, peer), array, result, shares.bytes(peer, done - cell, cell));
        }
      }
      long own = values + shares.start(rank) + done;
      sourceCells(array, own);
      fold.target(array, own).target(draftCell(rank)).run(shares.bytes(rank, done, cell));
    }
  }

  private void sourceTensors(long offset) {
    for (int peer = 0; peer < size; peer++) {
      fold.source(slots.tensor(peer) + offset);
    }
  }

  private void sourceCells(@Nullable Object array, long own) {
    for (int peer = 0; peer < size; peer++) {
      fold.source(peer == rank ? array : null, peer == rank ? own : postedCell(peer, rank));
    }
  }

  /** Writes to this rank's slot, for each other rank, the next part of that rank's share. */
  private void draftCells(@Nullable Object array, long whole, Shares shares, long done) {
    for (int peer = 0; peer < size; peer++) {
      if (peer != rank) {
        RawMemory.copy(
            array,
            whole + shares.start(peer) + done,
            null,
            draftCell(peer),
            shares.bytes(peer, done, cell));
      }
    }
  }

  private long draftCell(int addressee) {
    return slots.draft(cell) + addressee * cell;
  }

  private long postedCell(int author, int addressee) {
    return slots.posted(author, cell) + addressee * cell;
  }
}
