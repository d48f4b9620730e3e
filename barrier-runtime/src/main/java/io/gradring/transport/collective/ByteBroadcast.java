package io.gradring.transport.collective;

import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;

/** Gives every rank the root's bytes: their length goes down a tree, and they follow it. */
public final class ByteBroadcast {
  private static final int WINDOW_BYTES = 1 << 20;

  /** Longer ones take a binomial tree, in which the root sends fewer copies. */
  private static final int SHORT_BYTES = 64 << 10;

  private final Hierarchy hierarchy;
  private final PipelinedBroadcast leaders;
  private final int root;

  private ByteBroadcast(Hierarchy hierarchy, int root) {
    this.hierarchy = hierarchy;
    this.leaders = new PipelinedBroadcast(hierarchy.counterparts());
    this.root = root;
  }

  /** Only the root's {@code mine} is read. */
  public static byte[] run(Hierarchy hierarchy, byte[] mine, int root) {
    return new ByteBroadcast(hierarchy, root).broadcast(mine);
  }

  private byte[] broadcast(byte[] mine) {
    boolean isRoot = hierarchy.group().rank() == root;
    int length = broadcastLength(mine.length);
    byte[] bytes = isRoot ? mine : new byte[0];
    Radix radix =
        length <= SHORT_BYTES ? hierarchy.radix() : Radix.of(hierarchy.layout().domains(), 2);
    try (NativeBuffer buffer = new NativeBuffer(Math.min(length, WINDOW_BYTES))) {
      for (int done = 0; done < length; done += WINDOW_BYTES) {
        int window = Math.min(WINDOW_BYTES, length - done);
        long inArray = RawMemory.firstElement(bytes) + done;
        if (isRoot) {
          RawMemory.copy(bytes, inArray, null, buffer.address(), window);
        }
        pass(radix, buffer.address(), window);
        if (!isRoot) {
          bytes = ObjectLength.grow(bytes, done + window, length);
          RawMemory.copy(null, buffer.address(), bytes, inArray, window);
        }
      }
    }
    return bytes;
  }

  private int broadcastLength(int own) {
    try (NativeBuffer buffer = new NativeBuffer(ObjectLength.BYTES)) {
      ObjectLength.write(buffer.address(), own);
      pass(hierarchy.radix(), buffer.address(), ObjectLength.BYTES);
      return ObjectLength.read(buffer.address());
    }
  }

  private void pass(Radix radix, long values, long bytes) {
    int rootDomain = hierarchy.layout().domainOf(root);
    if (hierarchy.domain() == rootDomain) {
      hierarchy.local().broadcast(hierarchy.layout().placeOf(root), values, bytes);
    }
    if (hierarchy.isLeader()) {
      leaders.tree(radix, rootDomain, values, bytes);
    }
    if (hierarchy.domain() != rootDomain) {
      hierarchy.local().broadcast(0, values, bytes);
    }
  }
}
