package io.gradring.transport;

import io.gradring.core.Call;
import io.gradring.core.Collective;
import io.gradring.core.Waiter;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A rank's last exchange with every peer. It shows up a worker that returned early, and it keeps
 * the sockets open until nobody needs what is still in them.
 */
final class Farewell implements Waiter.Subject {
  private final Mesh mesh;
  private final Call mine;
  private final Call theirs = new Call();
  private final List<Integer> unheard = new ArrayList<>();

  Farewell(Mesh mesh, Call finish) {
    this.mesh = mesh;
    this.mine = finish;
    IntStream.range(0, mesh.size())
        .filter(peer -> peer != mesh.health.rank())
        .forEach(unheard::add);
  }

  void run() {
    for (int peer : unheard) {
      mesh.link(peer, 0).announce(mine.at(0, Pairing.sequence(mesh, peer)));
    }
    mesh.waiter.until(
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
