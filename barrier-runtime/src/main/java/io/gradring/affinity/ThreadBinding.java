package io.gradring.affinity;

import io.gradring.bridge.Posix;
import java.io.File;
import java.io.IOException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a thread on some CPUs until it is closed. Only that thread may use it.
 *
 * <p>A new thread inherits its starter's CPUs. That binds a rank's own threads, but also any that a
 * shared pool happens to start from it, and Linux does not say who started a thread. So when the
 * JVM's last binding to a set of CPUs ends, all threads that have come to that set meanwhile are
 * released.
 */
public final class ThreadBinding implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ThreadBinding.class);

  /** The open bindings to one set of CPUs. */
  private static final class Holders {
    final BitSet given;
    final Set<Integer> olderThreads = threads();
    int count;

    Holders(BitSet given) {
      this.given = given;
    }
  }

  /** The open bindings, by their CPUs. The map is also the lock. */
  private static final Map<BitSet, Holders> OPEN = new HashMap<>();

  private BitSet given = new BitSet();
  private @Nullable BitSet bound;

  /** This thread's CPUs, not counting a binding that it has inherited. */
  static BitSet givenCpus() throws IOException {
    synchronized (OPEN) {
      BitSet now = Posix.affinity(Posix.THIS_THREAD);
      Holders inherited = OPEN.get(now);
      return inherited == null ? now : (BitSet) inherited.given.clone();
    }
  }

  /** Call it once at most. If the system refuses, nothing has changed. */
  void bind(BitSet cpus) throws IOException {
    // The JDK sizes this pool for good by the CPUs of the thread that first touches it.
    ForkJoinPool.commonPool();
    synchronized (OPEN) {
      given = givenCpus();
      if (!cpus.equals(given)) {
        Holders holders = Objects.requireNonNullElseGet(OPEN.get(cpus), () -> new Holders(given));
        Posix.setAffinity(Posix.THIS_THREAD, cpus);
        holders.count++;
        OPEN.put(cpus, holders);
        bound = cpus;
      }
    }
  }

  @Override
  public void close() {
    BitSet cpus = bound;
    if (cpus == null) {
      return;
    }
    bound = null;
    synchronized (OPEN) {
      try {
        Posix.setAffinity(Posix.THIS_THREAD, given);
      } catch (IOException e) {
        LOG.warn("Cannot give this thread its CPUs {} back", CpuList.format(given), e);
      }
      Holders holders = Objects.requireNonNull(OPEN.get(cpus));
      if (--holders.count == 0) {
        OPEN.remove(cpus);
        releaseHeirs(cpus, holders);
      }
    }
  }

  private static void releaseHeirs(BitSet cpus, Holders holders) {
    Set<Integer> newer = threads();
    newer.removeAll(holders.olderThreads);
    for (int thread : newer) {
      try {
        if (Posix.affinity(thread).equals(cpus)) {
          Posix.setAffinity(thread, holders.given);
        }
      } catch (IOException ended) {
        LOG.debug("Cannot release thread {}", thread, ended);
      }
    }
  }

  /** The kernel's ids of this process's threads. */
  private static Set<Integer> threads() {
    return Stream.ofNullable(new File("/proc/self/task").list())
        .flatMap(Stream::of)
        .map(Integer::valueOf)
        .collect(Collectors.toCollection(HashSet::new));
  }
}
