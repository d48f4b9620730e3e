package io.gradring.transport;

import io.gradring.failure.RankHealth;
import io.gradring.signature.CallSignature;
import io.gradring.transport.agreement.CallHistory;
import io.gradring.transport.agreement.ExternalCallCheck;
import io.gradring.transport.agreement.QueuedCallCheck;
import io.gradring.transport.agreement.ShutdownHandshake;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Mesh;
import io.gradring.transport.mesh.MeshOptions;
import io.gradring.transport.mesh.MessageRelay;
import io.gradring.transport.mesh.Rendezvous;
import io.gradring.transport.shm.SharedArena;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** All that joins one rank to the others: its mesh, and the groups that use it. It owns them. */
public final class RankTransport implements AutoCloseable {
  private final Mesh mesh;
  private final CallHistory history;
  private final List<Group> groups = new ArrayList<>();

  private RankTransport(Mesh mesh) {
    this.mesh = mesh;
    this.history = new CallHistory(mesh);
  }

  /** Returns once all ranks have met. */
  public static RankTransport join(MeshOptions options, RankHealth health, Rendezvous rendezvous) {
    RankTransport transport = new RankTransport(Mesh.join(options, health, rendezvous));
    try {
      transport.newGroup(transport.mesh.world(), rendezvous);
      return transport;
    } catch (RuntimeException e) {
      transport.close();
      throw e;
    }
  }

  public Group world() {
    return groups.get(0);
  }

  /** Where tensors can live so that the host's other ranks read them in place. */
  public Optional<SharedArena> arena() {
    return mesh.arenas().findLocal(mesh.rank());
  }

  public QueuedCallCheck newQueuedCallCheck() {
    return new QueuedCallCheck(history);
  }

  public ExternalCallCheck newExternalCallCheck() {
    return new ExternalCallCheck(mesh);
  }

  public MessageRelay relayMessages(ReadableByteChannel outgoing, WritableByteChannel incoming) {
    return mesh.relayMessages(outgoing, incoming);
  }

  public String describe() {
    return mesh.describe();
  }

  /** Says that this rank's worker has returned, and waits until all have. */
  public void finish(CallSignature finish) {
    new ShutdownHandshake(history, finish).run();
  }

  @Override
  public void close() {
    groups.forEach(Group::close);
    mesh.close();
  }

  Group newGroup(GroupTopology topology, Rendezvous rendezvous) {
    Group group = new Group(this, mesh, history, topology);
    groups.add(group);
    group.agreement().openSlots(rendezvous);
    return group;
  }
}
