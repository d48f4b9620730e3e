package io.gradring.transport.collective;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import java.util.Arrays;
import java.util.List;

/**
 * Gives every rank the bytes of all, whose lengths may differ. The first pass carries the lengths,
 * and is the only one if all are short. Each further pass carries a bounded part of what is left.
 */
public final class ByteAllGather {
  private static final int FIRST_PASS_BYTES = 64;
  private static final int HEAD_BYTES = FIRST_PASS_BYTES - ObjectLength.BYTES;
  private static final int PASS_BYTES = 4 << 20;

  private final Hierarchy hierarchy;
  private final DomainLayout layout;
  private final int ownPosition;

  // By position: each rank's bytes so far, their length, and where its block of the current pass
  // starts.
  private final byte[][] all;
  private final int[] lengths;
  private final long[] starts;

  private ByteAllGather(Hierarchy hierarchy) {
    this.hierarchy = hierarchy;
    this.layout = hierarchy.layout();
    this.ownPosition = layout.firstPosition(hierarchy.domain()) + hierarchy.place();
    this.all = new byte[layout.ranks()][0];
    this.lengths = new int[layout.ranks()];
    this.starts = new long[layout.ranks() + 1];
  }

  /** Returns them in rank order. */
  public static List<byte[]> run(Hierarchy hierarchy, byte[] mine) {
    return new ByteAllGather(hierarchy).gather(mine);
  }

  private List<byte[]> gather(byte[] mine) {
    gatherHeads(mine);
    for (int done = HEAD_BYTES, unfinished; (unfinished = longerThan(done)) > 0; ) {
      int window = Math.max(1, PASS_BYTES / unfinished);
      gatherWindow(mine, done, window);
      done += window;
    }
    byte[][] byRank = new byte[all.length][];
    for (int position = 0; position < all.length; position++) {
      byRank[layout.rankAt(position)] = all[position];
    }
    return Arrays.asList(byRank);
  }

  private int longerThan(int length) {
    return (int) Arrays.stream(lengths).filter(other -> other > length).count();
  }

  private void gatherHeads(byte[] mine) {
    Arrays.setAll(starts, position -> (long) position * FIRST_PASS_BYTES);
    try (NativeBuffer buffer = new NativeBuffer(starts[all.length])) {
      long own = buffer.address() + starts[ownPosition];
      ObjectLength.write(own, mine.length);
      copyOut(mine, 0, HEAD_BYTES, own + ObjectLength.BYTES);
      pass(buffer.address());
      for (int position = 0; position < all.length; position++) {
        long block = buffer.address() + starts[position];
        lengths[position] = ObjectLength.read(block);
        copyIn(block + ObjectLength.BYTES, position, 0, HEAD_BYTES);
      }
    }
  }

  private void gatherWindow(byte[] mine, int done, int window) {
    for (int position = 0; position < all.length; position++) {
      starts[position + 1] = starts[position] + within(lengths[position], done, window);
    }
    try (NativeBuffer buffer = new NativeBuffer(starts[all.length])) {
      copyOut(mine, done, window, buffer.address() + starts[ownPosition]);
      pass(buffer.address());
      for (int position = 0; position < all.length; position++) {
        copyIn(buffer.address() + starts[position], position, done, window);
      }
    }
  }

  private void pass(long whole) {
    int first = layout.firstPosition(hierarchy.domain());
    hierarchy.local().gather(0, whole + starts[ownPosition], whole, place -> starts[first + place]);
    if (hierarchy.isLeader()) {
      BruckAllGather.run(
          hierarchy.exchange(),
          hierarchy.radix(),
          whole,
          domain -> starts[layout.firstPosition(domain)]);
    }
    hierarchy.local().broadcast(0, whole, starts[all.length]);
  }

  private static void copyOut(byte[] bytes, int offset, int window, long to) {
    RawMemory.copy(
        bytes,
        RawMemory.firstElement(bytes) + offset,
        null,
        to,
        within(bytes.length, offset, window));
  }

  private void copyIn(long from, int position, int offset, int window) {
    int count = within(lengths[position], offset, window);
    if (count > 0) {
      byte[] bytes = ObjectLength.grow(all[position], offset + count, lengths[position]);
      RawMemory.copy(null, from, bytes, RawMemory.firstElement(bytes) + offset, count);
      all[position] = bytes;
    }
  }

  private static int within(int length, int offset, int window) {
    return Math.max(0, Math.min(window, length - offset));
  }
}
