package io.gradring.ml.solver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.gradring.ml.solver.LineSearch.Trial;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each result is held to the textbook's conditions, with constants of 1e-4 and 0.9. */
class LineSearchTest {
  private final List<Trial> trials = new ArrayList<>();

  @ParameterizedTest
  @ValueSource(doubles = {1e-6, 0.1, 1, 3, 7, 1000})
  void strongWolfeEndsLowerAndFlatterFromAnyFirstLength(double first) {
    Trial step =
        search(LineSearch.STRONG_WOLFE, t -> Math.pow(t - 3, 4), t -> 4 * Math.pow(t - 3, 3), first)
            .orElseThrow();

    assertThat(step.value()).isLessThanOrEqualTo(81 - 1e-4 * 108 * step.length());
    assertThat(Math.abs(step.slope())).isLessThanOrEqualTo(0.9 * 108);
  }

  @Test
  void strongWolfeInterpolatesAParabolaExactly() {
    Trial step =
        search(LineSearch.STRONG_WOLFE, t -> (t - 2) * (t - 2), t -> 2 * (t - 2), 10).orElseThrow();

    assertThat(step.length()).isCloseTo(2, within(1e-12));
    assertThat(trials).hasSize(2);
  }

  @Test
  void strongWolfeBacksAwayFromAnOverflow() {
    Trial step =
        search(
                LineSearch.STRONG_WOLFE,
                t -> t > 2 ? Double.POSITIVE_INFINITY : (t - 1) * (t - 1),
                t -> 2 * (t - 1),
                100)
            .orElseThrow();

    assertThat(step.length()).isBetween(0.1, 1.9);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.001, 1.5, 50})
  void weakWolfePassesAKinkWhereTheSlopeIsNeverSmall(double first) {
    Trial step =
        search(LineSearch.WEAK_WOLFE, t -> Math.abs(t - 1), t -> t < 1 ? -1 : 1, first)
            .orElseThrow();

    assertThat(step.length()).isBetween(1.0, 2.0);
  }

  @Test
  void backtrackingHalvesUntilTheValueFalls() {
    search(LineSearch.BACKTRACKING, t -> (t - 1) * (t - 1), t -> 2 * (t - 1), 8);

    assertThat(trials).extracting(Trial::length).containsExactly(8.0, 4.0, 2.0, 1.0);
  }

  @ParameterizedTest
  @EnumSource
  void givesUpWhereTheValueOnlyRises(LineSearch method) {
    assertThat(search(method, t -> t, t -> -1, 1)).isEmpty();
    assertThat(trials).hasSizeLessThan(50);
  }

  private Optional<Trial> search(
      LineSearch method, DoubleUnaryOperator value, DoubleUnaryOperator slope, double first) {
    Trial start = new Trial(0, value.applyAsDouble(0), slope.applyAsDouble(0), 0);
    LineSearch.Move move = method.begin(start, first);
    while (move instanceof LineSearch.Try wanted) {
      double length = wanted.length();
      trials.add(
          new Trial(
              length,
              value.applyAsDouble(length),
              slope.applyAsDouble(length),
              length * start.slope()));
      move = wanted.then().apply(trials.get(trials.size() - 1));
    }
    return move == LineSearch.End.ACCEPT
        ? Optional.of(trials.get(trials.size() - 1))
        : Optional.empty();
  }
}
