package io.gradring.transport;

import io.gradring.bridge.NativeBuffer;
import io.gradring.signature.CallSignature;
import io.gradring.transport.agreement.CallHistory;
import io.gradring.transport.agreement.GroupAgreement;
import io.gradring.transport.agreement.PointToPoint;
import io.gradring.transport.agreement.TransferHandshake;
import io.gradring.transport.collective.ByteAllGather;
import io.gradring.transport.collective.ByteBroadcast;
import io.gradring.transport.collective.DisseminationBarrier;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.collective.PeerStreams;
import io.gradring.transport.mesh.GroupTopology;
import io.gradring.transport.mesh.Mesh;
import io.gradring.transport.mesh.Rendezvous;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Moves the bytes of one group's calls. Its {@link GroupTopology} says where the ranks are, and its
 * {@link GroupAgreement} sees that no byte is taken from a rank that is in another call.
 */
public final class Group implements PeerStreams {
  private final RankTransport transport;
  private final Mesh mesh;
  private final GroupTopology topology;
  private final GroupAgreement agreement;
  private final PointToPoint pointToPoint;

  /** A byte to send and a byte to receive, for messages that say only that they were sent. */
  private final NativeBuffer token = new NativeBuffer(2);

  private @Nullable Hierarchy hierarchy;

  Group(RankTransport transport, Mesh mesh, CallHistory history, GroupTopology topology) {
    this.transport = transport;
    this.mesh = mesh;
    this.topology = topology;
    this.agreement = new GroupAgreement(history, topology);
    this.pointToPoint = new PointToPoint(history);
  }

  public GroupTopology topology() {
    return topology;
  }

  public GroupAgreement agreement() {
    return agreement;
  }

  /** Made on first use, since the slots are opened after the group is. */
  public Hierarchy hierarchy() {
    if (hierarchy == null) {
      hierarchy = new Hierarchy(this, topology, agreement.slots());
    }
    return hierarchy;
  }

  public Group subgroup(int[] ranks, Rendezvous rendezvous) {
    return transport.newGroup(topology.subgroup(ranks), rendezvous);
  }

  /** Within a call that has begun, returns once every rank is known to be in it. */
  public void barrier() {
    DisseminationBarrier.run(hierarchy(), token.address());
  }

  /** A whole call that returns every rank's bytes. */
  public List<byte[]> allGatherBytes(CallSignature call, byte[] mine) {
    agreement.begin(call);
    List<byte[]> all = ByteAllGather.run(hierarchy(), mine);
    agreement.end();
    return all;
  }

  /** A whole call that returns the bytes of its root. */
  public byte[] broadcastBytes(CallSignature call, byte[] mine) {
    agreement.begin(call);
    byte[] bytes = ByteBroadcast.run(hierarchy(), mine, call.root());
    agreement.end();
    return bytes;
  }

  /** A whole call that checks each half against its peer's, and moves its bytes. */
  public void transfer(
      @Nullable CallSignature sending, long send, @Nullable CallSignature receiving, long receive) {
    int to = sending == null ? -1 : topology.worldRank(sending.root());
    int from = receiving == null ? -1 : topology.worldRank(receiving.root());
    pointToPoint.run(sending, to, send, receiving, from, receive);
  }

  /** A handshake for transfers whose bytes go another way. A slow wait runs {@code inspection}. */
  public TransferHandshake newHandshake(Runnable inspection) {
    return agreement.newHandshake(token.address(), inspection);
  }

  @Override
  public int rank() {
    return topology.rank();
  }

  @Override
  public int size() {
    return topology.size();
  }

  @Override
  public int lanes(int first, int second) {
    return mesh.lanesBetween(topology.worldRank(first), topology.worldRank(second));
  }

  @Override
  public long send(int peer, int lane, long address, long bytes) {
    int to = topology.worldRank(peer);
    return (lane == 0 ? agreement.announceTo(to) : mesh.link(to, lane)).send(address, bytes);
  }

  @Override
  public long receive(int peer, int lane, long address, long bytes) {
    int from = topology.worldRank(peer);
    return lane > 0 || agreement.isChecked(from)
        ? mesh.link(from, lane).receive(address, bytes)
        : 0;
  }

  @Override
  public void pace(boolean progressed, int awaitedPeer) {
    if (progressed) {
      agreement.beginWait();
    } else {
      agreement.pauseFor(topology.worldRank(awaitedPeer));
    }
  }

  void close() {
    agreement.close();
    token.close();
  }
}
