package io.gradring.backend.host;

import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.comm.CommunicatorContract;
import io.gradring.comm.ThoroughContract;
import io.gradring.testing.Needs;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;
import org.junit.jupiter.api.Nested;

class HostContractIT {
  @Nested
  class SharedMemory extends ThoroughContract {
    @Override
    protected Ranks ranks() {
      Needs.bridge();
      return new ThreadRanks().over(Transport.SHM, 0);
    }
  }

  @Nested
  class SeveralJvmsOnOneHost extends CommunicatorContract {
    @Override
    protected Ranks ranks() {
      Needs.bridge();
      return new ThreadRanks().over(Transport.SHM, 0).inJvms(rank -> rank % 2);
    }
  }

  @Nested
  class PrivateTensors extends CommunicatorContract {
    @Override
    protected Ranks ranks() {
      Needs.bridge();
      return new ThreadRanks().over(Transport.SHM, 0).sharingAtMost(0);
    }
  }

  @Nested
  class Tcp extends ThoroughContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks().over(Transport.TCP, 0);
    }
  }

  @Nested
  class EncryptedTcp extends CommunicatorContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks().over(Transport.TCP, 2).encrypted();
    }
  }

  @Nested
  class TwoHosts extends ThoroughContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks().onHosts(rank -> rank % 2);
    }

    @Override
    protected int size() {
      return 5;
    }
  }

  @Nested
  class PlainJava extends CommunicatorContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks()
          .over(Transport.TCP, 3)
          .with(CpuLoops.available().get(0))
          .withTinySegments();
    }

    @Override
    protected int longCount() {
      return 5003;
    }
  }
}
