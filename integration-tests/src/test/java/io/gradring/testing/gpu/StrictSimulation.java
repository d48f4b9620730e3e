package io.gradring.testing.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** For tests on the simulated GPUs: each must leave nothing behind and break no rule. */
public final class StrictSimulation implements BeforeEachCallback, AfterEachCallback {
  private long violations;

  @Override
  public void beforeEach(ExtensionContext context) {
    Simulation.need();
    violations = Simulation.counter("violations");
  }

  @Override
  public void afterEach(ExtensionContext context) {
    if (Simulation.isActive()) {
      Simulation.clearFaults();
      assertThat(Simulation.counter("live_resources")).isZero();
      assertThat(Simulation.counter("violations")).isEqualTo(violations);
    }
  }
}
