package io.gradring.gradients;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.host.Loops;
import io.gradring.testing.Needs;
import io.gradring.testing.Ranks;
import io.gradring.testing.Simulation;
import io.gradring.testing.ThreadRanks;
import io.gradring.transport.MeshOptions.Transport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;

class GradientContractIT {
  @Nested
  class OneHost implements GradientContract {
    @Override
    public Ranks ranks() {
      return new ThreadRanks();
    }
  }

  @Nested
  class PlainJavaOverTcp implements GradientContract {
    @Override
    public Ranks ranks() {
      return new ThreadRanks().over(Transport.TCP, 0).with(Loops.available().get(0));
    }
  }

  @Nested
  class SimulatedNccl implements GradientContract {
    private long violations;

    @BeforeEach
    void countViolations() {
      Needs.simulatedGpus();
      violations = Simulation.counter("violations");
    }

    @AfterEach
    void leavesNothingAndBreaksNoRule() {
      if (Simulation.isActive()) {
        assertThat(Simulation.counter("live_resources")).isZero();
        assertThat(Simulation.counter("violations")).isEqualTo(violations);
      }
    }

    @Override
    public Ranks ranks() {
      return new ThreadRanks().onNccl("").onHosts(rank -> rank / 2);
    }
  }
}
