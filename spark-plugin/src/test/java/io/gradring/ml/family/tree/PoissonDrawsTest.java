package io.gradring.ml.family.tree;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.commons.math3.distribution.PoissonDistribution;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PoissonDrawsTest {
  @ParameterizedTest
  @ValueSource(doubles = {1, 0.63, 0.05, 0.0019, 0.001})
  void theDrawsAreThoseOfCommonsMathHoweverManyAreTakenAtOnce(double mean) {
    PoissonDistribution reference = new PoissonDistribution(mean);
    reference.reseedRandomGenerator(-7);
    byte[] expected = new byte[100_000];
    for (int at = 0; at < expected.length; at++) {
      expected[at] = (byte) reference.sample();
    }

    PoissonDraws draws = new PoissonDraws(mean, -7);
    byte[] drawn = new byte[expected.length];
    for (int from = 0; from < drawn.length; from = 2 * from + 1) {
      draws.fill(drawn, from, Math.min(drawn.length, 2 * from + 1));
    }

    assertThat(drawn).isEqualTo(expected);
  }
}
