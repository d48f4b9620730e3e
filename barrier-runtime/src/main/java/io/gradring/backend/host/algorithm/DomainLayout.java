package io.gradring.backend.host.algorithm;

import java.util.Arrays;
import java.util.stream.IntStream;

/** Which of a group's ranks share memory. Such a set is a domain; normally it is a host. */
final class DomainLayout {
  private final int[][] domains;
  private final int[] domainOf;

  DomainLayout(int[] labels) {
    domains =
        Arrays.stream(labels)
            .distinct()
            .mapToObj(
                label ->
                    IntStream.range(0, labels.length)
                        .filter(rank -> labels[rank] == label)
                        .toArray())
            .toArray(int[][]::new);
    domainOf = new int[labels.length];
    for (int domain = 0; domain < domains.length; domain++) {
      for (int rank : domains[domain]) {
        domainOf[rank] = domain;
      }
    }
  }

  int domainOf(int rank) {
    return domainOf[rank];
  }

  /** The rank's place within its domain. */
  int placeOf(int rank) {
    return Arrays.binarySearch(domains[domainOf[rank]], rank);
  }

  /** The size of the smallest domain: how many ranks of each have a counterpart in all others. */
  int fullPlaces() {
    return Arrays.stream(domains).mapToInt(ranks -> ranks.length).min().orElseThrow();
  }

  /** The rank at {@code place} in each domain. */
  int[] counterparts(int place) {
    return Arrays.stream(domains).mapToInt(ranks -> ranks[place]).toArray();
  }
}
