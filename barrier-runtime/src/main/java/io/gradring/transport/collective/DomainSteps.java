package io.gradring.transport.collective;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.shm.SharedSlots;
import org.jspecify.annotations.Nullable;

/**
 * Moves bytes between one rank of a domain and the others, through their shared slots. Ranks go by
 * their places. It serves a domain of one too, which has no slots.
 */
public final class DomainSteps {
  private final @Nullable SharedSlots slots;

  DomainSteps(@Nullable SharedSlots slots) {
    this.slots = slots;
  }

  public @Nullable SharedSlots slots() {
    return slots;
  }

  /** Returns once all of the domain's ranks are here. */
  void sync() {
    if (slots != null) {
      slots.sync();
    }
  }

  /** Brings each rank's block, from {@code own}, to its place in the receiver's {@code whole}. */
  public void gather(int receiver, long own, long whole, Division blocks) {
    int place = slots == null ? 0 : slots.rank();
    if (place == receiver && own != whole + blocks.start(place)) {
      RawMemory.copy(own, whole + blocks.start(place), blocks.bytes(place));
    }
    if (slots == null) {
      return;
    }
    long largest = blocks.largest(slots.size());
    long window = Math.min(largest, slots.capacity());
    for (long done = 0; done < largest; done += window) {
      if (place != receiver) {
        RawMemory.copy(own + done, slots.draft(window), blocks.bytes(place, done, window));
      }
      slots.sync();
      for (int peer = 0; place == receiver && peer < slots.size(); peer++) {
        if (peer != place) {
          RawMemory.copy(
              slots.posted(peer, window),
              whole + blocks.start(peer) + done,
              blocks.bytes(peer, done, window));
        }
      }
    }
  }

  /** Gives each rank its part of the leader's {@code whole}. */
  public void scatter(long whole, long own, long partBytes) {
    if (slots == null) {
      RawMemory.copy(whole, own, partBytes);
      return;
    }
    long cell = Math.min(partBytes, slots.capacity() / slots.size());
    long posted = cell * slots.size();
    for (long done = 0; done < partBytes; done += cell) {
      long bytes = Math.min(cell, partBytes - done);
      for (int peer = 0; slots.rank() == 0 && peer < slots.size(); peer++) {
        RawMemory.copy(whole + peer * partBytes + done, slots.draft(posted) + peer * cell, bytes);
      }
      slots.sync();
      RawMemory.copy(slots.posted(0, posted) + slots.rank() * cell, own + done, bytes);
    }
  }

  void broadcast(int sender, long values, long bytes) {
    for (long done = 0; slots != null && done < bytes; done += slots.capacity()) {
      long window = Math.min(slots.capacity(), bytes - done);
      if (slots.rank() == sender) {
        RawMemory.copy(values + done, slots.draft(window), window);
      }
      slots.sync();
      if (slots.rank() != sender) {
        RawMemory.copy(slots.posted(sender, window), values + done, window);
      }
    }
  }
}
