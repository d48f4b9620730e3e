package io.gradring.transport.agreement;

import io.gradring.failure.Waiter;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.transport.mesh.Mesh;
import io.gradring.transport.tcp.Link;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A rank's last exchange with every peer. It detects a worker that returned early, and it keeps the
 * sockets open until nobody needs what is still in them.
 */
public final class ShutdownHandshake implements Waiter.Subject {
  private final CallHistory history;
  private final Mesh mesh;
  private final CallSignature mine;
  private final CallSignature theirs = new CallSignature();
  private final List<Integer> unheard = new ArrayList<>();

  public ShutdownHandshake(CallHistory history, CallSignature finish) {
    this.history = history;
    this.mesh = history.mesh;
    this.mine = finish;
    IntStream.range(0, mesh.size()).filter(peer -> peer != mesh.rank()).forEach(unheard::add);
  }

  public void run() {
    for (int peer : unheard) {
      mesh.link(peer, 0).announce(mine.at(0, PointToPoint.sequence(history, peer)));
    }
    mesh.waiter()
        .until(
            () -> {
              unheard.removeIf(this::hasFinished);
              return unheard.isEmpty();
            },
            this);
  }

  @Override
  public String operation() {
    return mine.toString();
  }

  @Override
  public String waitingFor() {
    return mesh.name(unheard.get(0)) + " to return too";
  }

  private boolean hasFinished(int peer) {
    Link link = mesh.link(peer, 0);

    if (!link.flush() || !link.peek(theirs)) {
      return false;
    }
    if (theirs.collective() != Collective.FINISH) {
      throw mine.mismatch(peer, theirs);
    }
    return true;
  }
}
