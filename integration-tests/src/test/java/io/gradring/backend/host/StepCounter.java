package io.gradring.backend.host;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.Group;
import io.gradring.transport.collective.PeerStreams;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Streams in memory that count a call's steps: the longest chain of messages in which each was sent
 * after the one before had come. They take every send at once, so timing changes no count.
 */
final class StepCounter {
  private record Pair(int from, int to, int lane) {}

  private record Message(ByteBuffer bytes, int step) {}

  private final Map<Pair, Queue<Message>> queues = new ConcurrentHashMap<>();

  /** One rank's end. It waits as {@code group} does. */
  final class Streams implements PeerStreams {
    final Set<Integer> peers = new HashSet<>();
    int steps;
    private final Group group;

    Streams(Group group) {
      this.group = group;
    }

    @Override
    public int rank() {
      return group.rank();
    }

    @Override
    public int size() {
      return group.size();
    }

    @Override
    public int lanes(int first, int second) {
      return 1;
    }

    @Override
    public long send(int peer, int lane, long address, long bytes) {
      byte[] copy = new byte[(int) bytes];
      RawMemory.copy(null, address, copy, RawMemory.firstElement(copy), bytes);
      queue(rank(), peer, lane).add(new Message(ByteBuffer.wrap(copy), steps + 1));
      peers.add(peer);
      return bytes;
    }

    @Override
    public long receive(int peer, int lane, long address, long bytes) {
      Queue<Message> queue = queue(peer, rank(), lane);
      Message next = queue.peek();
      if (next == null) {
        return 0;
      }
      byte[] taken = new byte[(int) Math.min(bytes, next.bytes().remaining())];
      if (!next.bytes().get(taken).hasRemaining()) {
        queue.remove();
      }
      RawMemory.copy(taken, RawMemory.firstElement(taken), null, address, taken.length);
      steps = Math.max(steps, next.step());
      peers.add(peer);
      return taken.length;
    }

    @Override
    public void pace(boolean progressed, int awaitedPeer) {
      group.pace(progressed, awaitedPeer);
    }
  }

  private Queue<Message> queue(int from, int to, int lane) {
    return queues.computeIfAbsent(new Pair(from, to, lane), first -> new ConcurrentLinkedQueue<>());
  }
}
