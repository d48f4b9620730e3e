package io.gradring.transport.mesh;

import io.gradring.transport.link.Link;
import io.gradring.transport.link.Pipe;
import io.gradring.transport.link.Poller;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** The links that one rank has so far. It owns them. Any thread may read it and add to it. */
final class LinkTable implements AutoCloseable {
  final Poller poller = new Poller();

  /** The step of its shared slots for which the rank sleeps, or 0. */
  volatile long awaitedStep;

  private final int lanes;
  private final AtomicReferenceArray<@Nullable Link> byPeer;
  private final List<Link> all = new CopyOnWriteArrayList<>();
  private final List<Link> firstLanes = new CopyOnWriteArrayList<>();
  private final List<Link> messageLinks = new CopyOnWriteArrayList<>();
  private final List<Link> checkLinks = new CopyOnWriteArrayList<>();
  private boolean closed;

  /** The last two of the lanes are for messages and for checks. */
  LinkTable(int ranks, int lanes) {
    this.lanes = lanes;
    this.byPeer = new AtomicReferenceArray<>(ranks * lanes);
  }

  @Nullable Link find(int peer, int lane) {
    return byPeer.get(peer * lanes + lane);
  }

  /** The links that calls use, in the order in which they were opened. */
  List<Link> all() {
    return all;
  }

  /** The first lane to each peer, in the order in which they were opened. */
  List<Link> firstLanes() {
    return firstLanes;
  }

  List<Link> messageLinks() {
    return messageLinks;
  }

  List<Link> checkLinks() {
    return checkLinks;
  }

  /** Takes over the pipe. If the rank has left, the other end finds it closed. */
  synchronized void add(Pipe pipe, int peer, int lane, String peerName) {
    if (closed) {
      pipe.close();
      return;
    }
    Link link = new Link(pipe, peer, peerName);
    (lane < lanes - 2 ? all : lane == lanes - 2 ? messageLinks : checkLinks).add(link);
    if (lane == 0) {
      firstLanes.add(link);
    }
    byPeer.set(peer * lanes + lane, link);
  }

  synchronized boolean isClosed() {
    return closed;
  }

  @Override
  public synchronized void close() {
    closed = true;
    all.forEach(Link::close);
    messageLinks.forEach(Link::close);
    checkLinks.forEach(Link::close);
    poller.close();
  }
}
