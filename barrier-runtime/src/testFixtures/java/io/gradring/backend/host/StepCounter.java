package io.gradring.backend.host;

import io.gradring.backend.host.algorithm.AlgorithmThresholds;
import io.gradring.backend.host.algorithm.CollectiveAlgorithms;
import io.gradring.backend.host.algorithm.CollectiveBuffers;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.Group;
import io.gradring.transport.collective.ByteAllGather;
import io.gradring.transport.collective.ByteBroadcast;
import io.gradring.transport.collective.DisseminationBarrier;
import io.gradring.transport.collective.Hierarchy;
import io.gradring.transport.collective.PeerStreams;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.IntUnaryOperator;

/**
 * Runs the host's algorithms over streams in memory, and counts what crosses between hosts. The
 * streams take every send at once, so timing changes no count of steps.
 */
public final class StepCounter {
  /**
   * One call's counts, over all ranks.
   *
   * @param steps the longest chain of messages in which each was sent after the one before had come
   */
  public record Counts(int steps, long messages, long bytes) {
    static final Counts NONE = new Counts(0, 0, 0);

    Counts plus(Counts other) {
      return new Counts(
          Math.max(steps, other.steps), messages + other.messages, bytes + other.bytes);
    }
  }

  private record Pair(int from, int to, int lane) {}

  private record Message(ByteBuffer bytes, int step) {}

  private final Map<Pair, Queue<Message>> queues = new ConcurrentHashMap<>();
  private final Map<Integer, Counts> counts = new ConcurrentHashMap<>();
  private final Map<Integer, Set<Integer>> peersOfRank = new ConcurrentHashMap<>();

  private StepCounter() {}

  public static StepCounter run(int size, IntUnaryOperator hostOfRank, List<CallSignature> calls) {
    StepCounter counter = new StepCounter();
    new ThreadRanks()
        .onHosts(hostOfRank)
        .checkTransports(
            size,
            (transport, health) -> {
              counter.runRank(transport.world(), calls);
              transport.finish(new CallSignature().set(Collective.FINISH));
            });
    return counter;
  }

  public Counts counts(int call) {
    return counts.getOrDefault(call, Counts.NONE);
  }

  Set<Integer> peers(int rank) {
    return peersOfRank.get(rank);
  }

  private void runRank(Group world, List<CallSignature> calls) {
    Streams streams = new Streams(world);
    Hierarchy hierarchy = new Hierarchy(streams, world.topology(), world.agreement().slots());
    try (CollectiveBuffers buffers =
        new CollectiveBuffers(AlgorithmThresholds.MEASURED, CpuLoops.fastest(), world.size())) {
      CollectiveAlgorithms algorithms = CollectiveAlgorithms.of(hierarchy, buffers);
      for (int i = 0; i < calls.size(); i++) {
        CallSignature call = calls.get(i).copy().at(0, i + 1);
        streams.counted = Counts.NONE;
        world.agreement().begin(call);
        runCall(call, hierarchy, algorithms);
        world.agreement().end();
        counts.merge(i, streams.counted, Counts::plus);
      }
    }
    peersOfRank.put(world.rank(), streams.peers);
  }

  private static void runCall(
      CallSignature call, Hierarchy hierarchy, CollectiveAlgorithms algorithms) {
    boolean hasParts =
        EnumSet.of(Collective.ALL_GATHER, Collective.REDUCE_SCATTER, Collective.ALL_TO_ALL)
            .contains(call.collective());
    long whole = call.bytes() * (hasParts ? hierarchy.layout().ranks() : 1);
    try (NativeBuffer memory = new NativeBuffer(2 * whole + 2)) {
      long input = memory.address();
      switch (call.collective()) {
        case ALL_REDUCE -> algorithms.allReduce(call, null, input);
        case BROADCAST -> algorithms.broadcast(call, null, input);
        case REDUCE -> algorithms.reduce(call, input);
        case ALL_GATHER -> algorithms.allGather(call, input);
        case REDUCE_SCATTER -> algorithms.reduceScatter(call, input, input + whole);
        case ALL_TO_ALL -> algorithms.allToAll(call, input, input + whole);
        case BROADCAST_OBJECT -> ByteBroadcast.run(hierarchy, new byte[(int) whole], call.root());
        case ALL_GATHER_OBJECT -> ByteAllGather.run(hierarchy, new byte[(int) whole]);
        default -> DisseminationBarrier.run(hierarchy, input);
      }
    }
  }

  /** One rank's end. It waits as {@code group} does. */
  private final class Streams implements PeerStreams {
    private final Set<Integer> peers = new HashSet<>();
    private final Group group;
    private Counts counted = Counts.NONE;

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
      queue(rank(), peer, lane).add(new Message(ByteBuffer.wrap(copy), counted.steps() + 1));
      counted = counted.plus(new Counts(0, 1, bytes));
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
      counted = counted.plus(new Counts(next.step(), 0, 0));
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
