package io.gradring.transport.collective;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Which of a group's ranks share memory. Such a set is a domain; normally it is a host. A rank's
 * place counts within its domain, and its position counts through all ranks, domain after domain.
 */
public final class DomainLayout {
  private final int[] domainOf;
  private final int[] placeOf;
  private final int[] rankAt;
  private final int[] firstPositions;
  private final int smallest;
  private final int largest;
  private final boolean inRankOrder;

  DomainLayout(int[] labels) {
    Map<Integer, Integer> numbers = new HashMap<>();
    int[] sizes = new int[labels.length];
    domainOf = new int[labels.length];
    placeOf = new int[labels.length];
    for (int rank = 0; rank < labels.length; rank++) {
      int next = numbers.size();
      domainOf[rank] = numbers.computeIfAbsent(labels[rank], label -> next);
      placeOf[rank] = sizes[domainOf[rank]]++;
    }
    firstPositions = new int[numbers.size() + 1];
    for (int domain = 0; domain < numbers.size(); domain++) {
      firstPositions[domain + 1] = firstPositions[domain] + sizes[domain];
    }
    rankAt = new int[labels.length];
    for (int rank = 0; rank < labels.length; rank++) {
      rankAt[firstPositions[domainOf[rank]] + placeOf[rank]] = rank;
    }
    smallest = Arrays.stream(sizes, 0, numbers.size()).min().orElseThrow();
    largest = Arrays.stream(sizes).max().orElseThrow();
    inRankOrder = IntStream.range(0, labels.length).allMatch(rank -> rankAt[rank] == rank);
  }

  public int ranks() {
    return rankAt.length;
  }

  public int domains() {
    return firstPositions.length - 1;
  }

  public int domainOf(int rank) {
    return domainOf[rank];
  }

  public int placeOf(int rank) {
    return placeOf[rank];
  }

  public int rankAt(int position) {
    return rankAt[position];
  }

  /** For the domain after the last, this is the number of ranks. */
  public int firstPosition(int domain) {
    return firstPositions[domain];
  }

  public int size(int domain) {
    return firstPositions[domain + 1] - firstPositions[domain];
  }

  /** The size of the smallest domain: how many ranks of each have a counterpart in all others. */
  public int smallest() {
    return smallest;
  }

  public int largest() {
    return largest;
  }

  /** Whether no two ranks share memory. */
  public boolean isFlat() {
    return largest == 1;
  }

  /** Whether every rank's position is its rank. */
  public boolean isInRankOrder() {
    return inRankOrder;
  }

  /** The rank at {@code place} in each domain, counting round and round in a smaller one. */
  int[] counterparts(int place) {
    return IntStream.range(0, domains())
        .map(domain -> rankAt[firstPositions[domain] + place % size(domain)])
        .toArray();
  }
}
