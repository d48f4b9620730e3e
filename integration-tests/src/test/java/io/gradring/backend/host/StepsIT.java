package io.gradring.backend.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.backend.host.algorithm.AlgorithmThresholds;
import io.gradring.backend.host.algorithm.CollectiveAlgorithms;
import io.gradring.backend.host.algorithm.CollectiveBuffers;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.bridge.NativeBuffer;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.Group;
import io.gradring.transport.collective.ByteAllGather;
import io.gradring.transport.collective.ByteBroadcast;
import io.gradring.transport.collective.DisseminationBarrier;
import io.gradring.transport.collective.Hierarchy;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How the steps and the peers of each collective grow with the hosts. */
class StepsIT {
  private static final int RADIX = 8;

  /** Too long to send whole to seven peers, and too short for a ring. */
  private static final int MIDDLE_BYTES = 128 << 10;

  /** {@code passes} is how many times it may take a logarithm of steps. */
  private record Call(Collective collective, DataType type, int bytes, int passes) {}

  private static final List<Call> CALLS =
      List.of(
          new Call(Collective.BARRIER, DataType.UINT8, 0, 1),
          new Call(Collective.ALL_REDUCE, DataType.FLOAT32, 8, 1),
          new Call(Collective.ALL_REDUCE, DataType.FLOAT32, MIDDLE_BYTES, 2),
          new Call(Collective.ALL_REDUCE, DataType.FLOAT16, MIDDLE_BYTES, 2),
          new Call(Collective.BROADCAST, DataType.FLOAT32, 8, 1),
          new Call(Collective.BROADCAST, DataType.FLOAT32, MIDDLE_BYTES, 2),
          new Call(Collective.REDUCE, DataType.FLOAT32, 8, 1),
          new Call(Collective.REDUCE, DataType.FLOAT32, MIDDLE_BYTES, 2),
          new Call(Collective.ALL_GATHER, DataType.FLOAT32, 256, 1),
          new Call(Collective.REDUCE_SCATTER, DataType.FLOAT32, 256, 1),
          new Call(Collective.ALL_TO_ALL, DataType.FLOAT32, 256, 1),
          new Call(Collective.BROADCAST_OBJECT, DataType.UINT8, 1000, 1),
          new Call(Collective.ALL_GATHER_OBJECT, DataType.UINT8, 8, 1),
          new Call(Collective.ALL_GATHER_OBJECT, DataType.UINT8, 1000, 2));

  @ParameterizedTest
  @CsvSource({
    "8, 8, 1",
    "16, 4, 1",
    "16, 16, 2",
    "64, 16, 2",
    "64, 64, 2",
    "256, 64, 2",
    "256, 256, 3"
  })
  void bothGrowWithTheLogarithmOfTheHosts(int size, int hosts, int logarithm) {
    Needs.bridge();
    StepCounter counter = new StepCounter();
    Map<Call, Integer> steps = new ConcurrentHashMap<>();
    new ThreadRanks()
        .onHosts(rank -> rank % hosts)
        .checkTransports(
            size,
            (transport, health) -> {
              Group world = transport.world();
              StepCounter.Streams streams = counter.new Streams(world);
              runAll(world, streams, steps);
              assertThat(streams.peers)
                  .as("the peers of all calls together")
                  .hasSizeLessThanOrEqualTo(Math.min(hosts - 1, 2 * (RADIX - 1) * logarithm))
                  .noneMatch(peer -> peer % hosts == world.rank() % hosts);
            });
    for (Call call : CALLS) {
      assertThat(steps.get(call)).as("%s", call).isBetween(1, call.passes() * logarithm);
    }
  }

  private static void runAll(Group world, StepCounter.Streams streams, Map<Call, Integer> steps) {
    Hierarchy hierarchy = new Hierarchy(streams, world.topology(), world.agreement().slots());
    try (CollectiveBuffers buffers =
            new CollectiveBuffers(AlgorithmThresholds.MEASURED, CpuLoops.fastest(), world.size());
        NativeBuffer memory = new NativeBuffer(2 * MIDDLE_BYTES)) {
      CollectiveAlgorithms algorithms = CollectiveAlgorithms.of(hierarchy, buffers);
      for (int i = 0; i < CALLS.size(); i++) {
        Call call = CALLS.get(i);
        int root = 5 * i % world.size();
        CallSignature signature =
            new CallSignature()
                .set(
                    call.collective(),
                    call.type(),
                    call.bytes() / call.type().bytes(),
                    Op.SUM,
                    root)
                .at(0, i + 1);
        streams.steps = 0;
        world.agreement().begin(signature);
        run(signature, hierarchy, algorithms, memory.address());
        world.agreement().end();
        steps.merge(call, streams.steps, Math::max);
      }
    }
  }

  private static void run(
      CallSignature call, Hierarchy hierarchy, CollectiveAlgorithms algorithms, long input) {
    long output = input + MIDDLE_BYTES;
    switch (call.collective()) {
      case ALL_REDUCE -> algorithms.allReduce(call, null, input);
      case BROADCAST -> algorithms.broadcast(call, null, input);
      case REDUCE -> algorithms.reduce(call, input);
      case ALL_GATHER -> algorithms.allGather(call, output);
      case REDUCE_SCATTER -> algorithms.reduceScatter(call, input, output);
      case ALL_TO_ALL -> algorithms.allToAll(call, input, output);
      case BROADCAST_OBJECT ->
          ByteBroadcast.run(hierarchy, new byte[(int) call.bytes()], call.root());
      case ALL_GATHER_OBJECT -> ByteAllGather.run(hierarchy, new byte[(int) call.bytes()]);
      default -> DisseminationBarrier.run(hierarchy, input);
    }
  }
}
