package io.gradring.gradient;

import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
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
      return new ThreadRanks().over(Transport.TCP, 0).with(CpuLoops.available().get(0));
    }
  }

  @Nested
  @ExtendWith(StrictSimulation.class)
  @Tag("slow")
  class SimulatedNccl implements GradientContract {
    @Override
    public Ranks ranks() {
      return new ThreadRanks().onNccl("").onHosts(rank -> rank / 2);
    }
  }
}
