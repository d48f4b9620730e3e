package io.gradring.memory;

import java.util.concurrent.atomic.AtomicInteger;

/** Counts the users of some memory, so that a close during a call frees it only after that call. */
final class Allocation {
  private static final int CLOSED = Integer.MIN_VALUE;

  private final Runnable free;

  /** The number of users, with the sign bit set once closed. */
  private final AtomicInteger state = new AtomicInteger();

  Allocation(Runnable free) {
    this.free = free;
  }

  /** Returns false if the memory is closed; otherwise {@link #release} must follow. */
  boolean retain() {
    return state.getAndUpdate(users -> users < 0 ? users : users + 1) >= 0;
  }

  void release() {
    if (state.decrementAndGet() == CLOSED) {
      free.run();
    }
  }

  void close() {
    if (state.getAndUpdate(users -> users | CLOSED) == 0) {
      free.run();
    }
  }

  boolean isClosed() {
    return state.get() < 0;
  }
}
