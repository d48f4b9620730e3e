package io.gradring.gradient.compress;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.memory.DeviceTensor;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TopKSelectorTest {
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 17, 499, 500})
  void takesWhatASortByMagnitudeAndIndexPutsFirst(int wanted) {
    Random random = new Random(wanted);
    // Few magnitudes, so that there are many ties.
    double[] values =
        random
            .ints(500, 1, 40)
            .mapToDouble(i -> random.nextBoolean() ? i / 8.0 : -i / 8.0)
            .toArray();
    double[] expected = new double[values.length];
    IntStream.range(0, values.length)
        .boxed()
        .sorted(Comparator.comparing(i -> -Math.abs(values[i])))
        .limit(wanted)
        .forEach(i -> expected[i] = values[i]);

    assertSends(values, (selector, x) -> selector.selectLargest(x, wanted), expected);
  }

  @Test
  void neverTakesAZero() {
    assertSends(
        new double[] {0, 3, 0, -1},
        (selector, x) -> selector.selectLargest(x, 3),
        new double[] {0, 3, 0, -1});
  }

  @Test
  void aThresholdTakesItsOwnMagnitude() {
    assertSends(
        new double[] {0.25, -0.5, 0.5, 2},
        (selector, x) -> selector.selectFrom(0.5f),
        new double[] {0, -0.5, 0.5, 2});
  }

  /** With each of the host's loops. What is not sent must stay. */
  private static void assertSends(
      double[] values, BiConsumer<TopKSelector, Tensor> select, double[] expected) {
    double[] rest =
        IntStream.range(0, values.length).mapToDouble(i -> values[i] - expected[i]).toArray();
    for (CpuLoops loops : CpuLoops.available()) {
      new ThreadRanks()
          .with(loops)
          .check(
              1,
              comm -> {
                TopKSelector selector = new TopKSelector(comm.kernels(), comm::tensor);
                Tensor x = comm.tensor(DataType.FLOAT32, values.length);
                Tensor sent = comm.tensor(DataType.FLOAT32, values.length);
                DeviceTensor entries = comm.tensor(DataType.INT64, values.length);
                x.copyFrom(values);

                select.accept(selector, x);
                assertThat(read(selector.countSelected(x)))
                    .containsExactly(
                        (double) Arrays.stream(expected).filter(value -> value != 0).count());
                selector.extract(x, entries);
                selector.addEntries(1, entries, sent);

                assertThat(read(sent)).containsExactly(expected);
                assertThat(read(x)).containsExactly(rest);
              });
    }
  }

  private static double[] read(Tensor tensor) {
    double[] values = new double[(int) tensor.count()];
    tensor.copyTo(values);
    return values;
  }
}
