package io.gradring.core;

import java.util.Arrays;

/** Reads {@link Collectives#hosts}. */
public final class Hosts {
  private Hosts() {}

  public static int localRank(int[] hosts, int rank) {
    return (int) Arrays.stream(hosts, 0, rank).filter(host -> host == hosts[rank]).count();
  }

  public static int localSize(int[] hosts, int rank) {
    return (int) Arrays.stream(hosts).filter(host -> host == hosts[rank]).count();
  }
}
