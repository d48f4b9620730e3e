package io.gradring.transport;

import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.failure.RankFailure;
import io.gradring.testing.ranks.Interference;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.Mesh;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.commons.lang3.function.Failable;
import org.apache.commons.lang3.reflect.FieldUtils;

/**
 * Strikes one of some {@link ThreadRanks} when a rank passes its n-th point: a round of the
 * rendezvous, the start of a call, a fold within one, or a slow wait. Where that is another rank
 * than the victim, the victim may be anywhere.
 */
final class RankFault implements Interference {
  static final String DEATH = "died on purpose";
  static final Duration FREEZE_TIMEOUT = Duration.ofMillis(150);
  private static final long LONGEST_FREEZE_MILLIS = 60_000;

  enum Kind {
    /** Its links close, and it does nothing more, so its shared memory shows no failure. */
    DIES,
    FREEZES,
    /** It goes on while the others time out and free their memory. */
    FREEZES_AND_WAKES,
    IS_CANCELLED,
    LINK_BREAKS;

    boolean freezes() {
      return this == FREEZES || this == FREEZES_AND_WAKES;
    }
  }

  final Kind kind;
  private final int victim;
  private final int trigger;
  private final int choice;
  private final AtomicInteger pointsLeft;
  private final CountDownLatch others;
  private volatile Mesh mesh;
  private volatile boolean struck;

  RankFault(Random random, int size, int points) {
    kind = List.of(Kind.values()).get(random.nextInt(Kind.values().length));
    victim = random.nextInt(size);
    trigger = kind == Kind.IS_CANCELLED || kind == Kind.LINK_BREAKS ? random.nextInt(size) : victim;
    choice = random.nextInt(1 << 20);
    pointsLeft = new AtomicInteger(1 + random.nextInt(points));
    others = new CountDownLatch(size - 1);
  }

  boolean hasStruck() {
    return struck;
  }

  @Override
  public boolean isCancelled(int rank) {
    pass(rank);
    return struck && rank == victim && kind == Kind.IS_CANCELLED;
  }

  @Override
  public void joined(int rank, RankTransport transport) {
    if (rank == victim) {
      mesh = (Mesh) Failable.get(() -> FieldUtils.readField(transport, "mesh", true));
    }
  }

  @Override
  public CpuLoops loops(int rank, CpuLoops usual) {
    return (CpuLoops)
        Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {CpuLoops.class},
            (proxy, method, arguments) -> {
              pass(rank);
              return method.invoke(usual, arguments);
            });
  }

  @Override
  public void ended(int rank) {
    if (rank != victim) {
      others.countDown();
    }
  }

  @Override
  public String toString() {
    return "rank " + victim + " " + kind;
  }

  private void pass(int rank) {
    boolean tooEarly = kind == Kind.LINK_BREAKS && mesh == null;
    if (rank != trigger || tooEarly || pointsLeft.decrementAndGet() != 0) {
      return;
    }
    struck = true;
    switch (kind) {
      case DIES -> die();
      case FREEZES -> awaitOthers(LONGEST_FREEZE_MILLIS);
      case FREEZES_AND_WAKES -> awaitOthers(choice % (2 * FREEZE_TIMEOUT.toMillis()));
      case LINK_BREAKS -> mesh.openLinks().get(choice % mesh.openLinks().size()).pipe().close();
      case IS_CANCELLED -> {}
    }
  }

  /** Before a rank has links, only the driver can tell the others. */
  private void die() {
    if (mesh != null) {
      mesh.openLinks().forEach(link -> link.pipe().close());
      awaitOthers(LONGEST_FREEZE_MILLIS);
    }
    throw RankFailure.secondary(DEATH, null);
  }

  private void awaitOthers(long millis) {
    Failable.run(() -> others.await(millis, TimeUnit.MILLISECONDS));
  }
}
