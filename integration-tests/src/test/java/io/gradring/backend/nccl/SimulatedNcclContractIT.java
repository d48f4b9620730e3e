package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.comm.Case;
import io.gradring.comm.Case.Kind;
import io.gradring.comm.ThoroughContract;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(StrictSimulation.class)
class SimulatedNcclContractIT {
  @Nested
  class OneHost extends ThoroughContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks().onNccl("");
    }
  }

  @Nested
  class TwoHosts extends ThoroughContract {
    @Override
    protected Ranks ranks() {
      return new ThreadRanks().onNccl("").onHosts(rank -> rank / 2);
    }

    @Override
    protected int longCount() {
      return 100_003;
    }
  }

  @Test
  void runsOnTheOldestNcclAndNamesWhatItLacks() {
    new ThreadRanks()
        .onNccl(Project.simulated("old/libnccl-2.7.so").toString())
        .check(
            3,
            comm -> {
              for (Kind kind : Kind.values()) {
                new Case(kind, DataType.FLOAT32, Op.SUM, 1001, 1, false, 1).check(comm);
              }
              new Case(Kind.BROADCAST, DataType.BFLOAT16, Op.SUM, 10, 1, false, 2).check(comm);
              new Case(Kind.ALL_REDUCE, DataType.INT32, Op.MIN, 10, 0, false, 3)
                  .check(comm.split(comm.rank() % 2, 0));
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> comm.allReduce(new float[1], Op.AVERAGE))
                  .withMessageContainingAll("NCCL 2.10", "2.7.8");
              comm.barrier();
            });
  }
}
