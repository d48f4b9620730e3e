package io.gradring.backend.host.algorithm;

import io.gradring.transport.collective.Division;
import io.gradring.transport.collective.DomainLayout;
import org.jspecify.annotations.Nullable;

/** How a range of bytes is divided among ranks. It is set anew for each use. */
final class Shares implements Division {
  static final int CACHE_LINE = 64;

  private long total;
  private long stride;
  private int firstOwner;
  private @Nullable DomainLayout domains;

  /** Nearly equal shares for the first {@code owners} ranks, which begin on cache lines. */
  Shares even(long bytes, int owners) {
    long lines = (bytes + CACHE_LINE - 1) / CACHE_LINE;
    return set(bytes, (lines + owners - 1) / owners * CACHE_LINE, 0);
  }

  Shares exactly(long partBytes, int ranks) {
    return set(partBytes * ranks, partBytes, 0);
  }

  Shares allTo(int owner, long bytes) {
    return set(bytes, bytes, owner);
  }

  /** A share for each domain, with a part for each of its ranks. */
  Shares byDomain(long partBytes, DomainLayout layout) {
    exactly(partBytes, layout.ranks()).domains = layout;
    return this;
  }

  @Override
  public long start(int rank) {
    int strides = domains == null ? Math.max(0, rank - firstOwner) : domains.firstPosition(rank);
    return Math.min(total, strides * stride);
  }

  long largest() {
    return domains == null ? Math.min(stride, total) : domains.largest() * stride;
  }

  long total() {
    return total;
  }

  private Shares set(long bytes, long shareBytes, int first) {
    total = bytes;
    stride = shareBytes;
    firstOwner = first;
    domains = null;
    return this;
  }
}
