package io.gradring.backend.host.algorithm;

import io.gradring.transport.collective.PeerStreams;
import java.util.stream.IntStream;

/**
 * The pipelined ring: a reduce-scatter of n - 1 steps, then an allgather of as many. What a rank
 * receives in one step it sends in the next, segment by segment, so a link never waits for a whole
 * step. With several sockets to a peer, each carries a ring of its own over a part of the data.
 */
final class PipelinedRing {
  private final PeerStreams peers;
  private final CollectiveBuffers buffers;
  private final int size;
  private final int next;
  private final int previous;
  private final Stripe[] lanes;
  private final Shares shares = new Shares();

  PipelinedRing(PeerStreams peers, CollectiveBuffers buffers) {
    this.peers = peers;
    this.buffers = buffers;
    this.size = peers.size();
    this.next = (peers.rank() + 1) % size;
    this.previous = (peers.rank() + size - 1) % size;
    int count =
        IntStream.range(0, size)
            .map(rank -> peers.lanes(rank, (rank + 1) % size))
            .min()
            .orElseThrow();
    this.lanes = IntStream.range(0, count).mapToObj(Stripe::new).toArray(Stripe[]::new);
  }

  void allReduce(long values, long bytes) {
    run(values, shares.even(bytes, size), 0);
  }

  /** Fills {@code whole}, of which this rank holds its own share, with the others' shares. */
  void allGather(long whole, Shares parts) {
    run(whole, parts, size - 1);
  }

  private void run(long base, Shares parts, int firstStep) {
    int segment = buffers.thresholds.segment();
    int used = parts.largest() > buffers.thresholds.doubling() ? lanes.length : 1;
    long incoming = firstStep == 0 ? buffers.incoming.atLeast((long) used * segment) : 0;
    for (int i = 0; i < used; i++) {
      lanes[i].start(base, parts, used, firstStep, incoming + (long) i * segment);
    }
    for (boolean done = false; !done; ) {
      boolean progressed = false;
      boolean receiving = false;
      done = true;
      for (int i = 0; i < used; i++) {
        progressed |= lanes[i].send();
        progressed |= lanes[i].receive();
        receiving |= lanes[i].isReceiving();
        done &= !lanes[i].isReceiving() && !lanes[i].isSending();
      }
      peers.pace(progressed || done, receiving ? previous : next);
    }
  }

  /** One socket's stripe of every share. */
  private final class Stripe {
    private final int index;
    private final Shares stripes = new Shares();
    private Shares parts = shares;
    private long base;
    private long incoming;
    private int sendStep;
    private long sent;
    private int receiveStep;
    private long received;

    /** How much of the step being received is final, and may be sent on. */
    private long ready;

    Stripe(int index) {
      this.index = index;
    }

    void start(long address, Shares division, int laneCount, int firstStep, long scratch) {
      base = address;
      parts = division;
      stripes.even(division.largest(), laneCount);
      incoming = scratch;
      sendStep = firstStep;
      receiveStep = firstStep;
    }

    boolean isSending() {
      return sendStep < 2 * (size - 1);
    }

    boolean isReceiving() {
      return receiveStep < 2 * (size - 1);
    }

    boolean send() {
      if (!isSending() || sendStep > receiveStep + 1) {
        return false;
      }
      long length = length(sendStep);
      long available = (sendStep > receiveStep ? ready : length) - sent;
      long moved =
          available == 0 ? 0 : peers.send(next, index, address(sendStep) + sent, available);
      sent += moved;
      if (sent < length) {
        return moved > 0;
      }
      sendStep++;
      sent = 0;
      return true;
    }

    boolean receive() {
      if (!isReceiving()) {
        return false;
      }
      long length = length(receiveStep + 1);
      long target = address(receiveStep + 1);
      long moved = 0;
      if (length > 0 && receiveStep >= size - 1) {
        moved = peers.receive(previous, index, target + received, length - received);
        received += moved;
        ready = received;
      } else if (length > 0) {
        long segmentEnd = Math.min(length, ready + buffers.thresholds.segment());
        moved = peers.receive(previous, index, incoming + received - ready, segmentEnd - received);
        received += moved;
        if (received == segmentEnd) {
          buffers
              .fold
              .source(incoming)
              .source(target + ready)
              .target(target + ready)
              .run(segmentEnd - ready);
          ready = segmentEnd;
        }
      }
      if (ready < length) {
        return moved > 0;
      }
      receiveStep++;
      received = 0;
      ready = 0;
      return true;
    }

    /** The share sent in a step, and so received in the step before. Rank r completes share r. */
    private int share(int step) {
      return Math.floorMod(peers.rank() - 1 - step, size);
    }

    private long address(int step) {
      return base + parts.start(share(step)) + stripes.start(index);
    }

    private long length(int step) {
      return parts.bytes(share(step), stripes.start(index), stripes.bytes(index));
    }
  }
}
