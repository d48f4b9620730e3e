package io.gradring.backend.host;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.signature.CallSignature;
import io.gradring.signature.Collective;
import io.gradring.testing.Needs;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How the steps and the peers of each collective grow with the hosts. */
class StepsTest {
  private static final int RADIX = 8;

  /** Too long to send whole to seven peers, and too short for a ring. */
  private static final int MIDDLE_BYTES = 128 << 10;

  /** {@code passes} is how many times it may take a logarithm of steps. */
  private record Call(Collective collective, DataType type, int bytes, int passes) {
    CallSignature from(int root) {
      return new CallSignature().set(collective, type, bytes / type.bytes(), Op.SUM, root);
    }
  }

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
    List<CallSignature> calls =
        IntStream.range(0, CALLS.size()).mapToObj(i -> CALLS.get(i).from(5 * i % size)).toList();

    StepCounter counter = StepCounter.run(size, rank -> rank % hosts, calls);

    for (int i = 0; i < calls.size(); i++) {
      assertThat(counter.counts(i).steps())
          .as("%s", calls.get(i))
          .isBetween(1, CALLS.get(i).passes() * logarithm);
    }
    for (int rank = 0; rank < size; rank++) {
      int host = rank % hosts;
      assertThat(counter.peers(rank))
          .as("rank %d's peers in all calls together", rank)
          .hasSizeLessThanOrEqualTo(Math.min(hosts - 1, 3 * (RADIX - 1) * logarithm))
          .noneMatch(peer -> peer % hosts == host);
    }
  }
}
