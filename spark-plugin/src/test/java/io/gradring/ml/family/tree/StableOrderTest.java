package io.gradring.ml.family.tree;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class StableOrderTest {
  @Test
  void theOrderIsTheJdksForTiesClustersAndOutliers() {
    SplittableRandom random = new SplittableRandom(1);
    List<DoubleSupplier> kinds =
        List.of(
            random::nextGaussian,
            () -> random.nextInt(3),
            () -> Math.scalb(random.nextDouble(), random.nextInt(-1070, 500)),
            () -> Double.MIN_VALUE * random.nextInt(-40, 40),
            () -> random.nextInt(100) == 0 ? -1e150 : 1e9 + random.nextDouble());
    for (DoubleSupplier kind : kinds) {
      for (int count : new int[] {0, 1, 12, 13, 200, 5000}) {
        double[] keys = DoubleStream.generate(kind).limit(count).toArray();
        int[] indices = IntStream.range(0, count).toArray();

        StableOrder.sort(indices, count, keys);

        assertThat(IntStream.of(indices).boxed().toList())
            .isEqualTo(
                IntStream.range(0, count)
                    .boxed()
                    .sorted(Comparator.comparingDouble(index -> keys[index]))
                    .toList());
      }
    }
  }
}
