package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.failure.Timeout;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.ThreadRanks;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.extension.ExtendWith;

/** Tests on the simulated libraries, which must leave nothing behind and break no rule. */
@ExtendWith(StrictSimulation.class)
abstract class SimulatedRuns {
  static final Timeout LONG = ThreadRanks.LIMIT;
  static final Timeout SHORT = new Timeout(Duration.ofSeconds(1), "the test's short limit");

  /** A process's first run decides whether NCCL connects at the start, so make it a usual one. */
  @BeforeAll
  static void startNccl() {
    Simulation.need();
    ranks().check(1, SimulatedRuns::sum);
  }

  static ThreadRanks ranks() {
    return new ThreadRanks().onNccl("");
  }

  static ThreadRanks ranks(Map<String, String> variables, boolean blockingLaunch, Timeout start) {
    return ranks()
        .changing(
            usual ->
                new NcclOptions(
                    usual.assignedGpu(), "", "", "", variables, blockingLaunch, start, LONG));
  }

  static void sum(Communicator comm) {
    int[] ones = {1};
    comm.allReduce(ones, Op.SUM);
    assertThat(ones).containsExactly(comm.size());
  }

  /** Runs {@code main} where NCCL has read no variable yet, and returns all that it printed. */
  static String inNewJvm(Class<?> main, Map<String, String> environment) {
    Command command = Command.run(Command.java(Project.classPath(), main.getName()), environment);
    return command.output() + command.err();
  }
}
