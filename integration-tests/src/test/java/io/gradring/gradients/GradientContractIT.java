package io.gradring.gradients;

import io.gradring.host.Loops;
import io.gradring.testing.Ranks;
import io.gradring.testing.StrictSimulation;
import io.gradring.testing.ThreadRanks;
import io.gradring.transport.MeshOptions.Transport;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.extension.ExtendWith;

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
  @ExtendWith(StrictSimulation.class)
  class SimulatedNccl implements GradientContract {
    @Override
    public Ranks ranks() {
      return new ThreadRanks().onNccl("").onHosts(rank -> rank / 2);
    }
  }
}
