package io.gradring.kernel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.gradring.DataType;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.testing.Needs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.ranks.ThreadRanks;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class KernelsIT {
  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  @Tag("slow")
  void everyInstructionSetAgreesWithPlainJava(DataType type) {
    Needs.bridge();
    CpuLoops.available().stream()
        .skip(1)
        .forEach(loops -> KernelResults.assertLikePlainJava(new ThreadRanks().with(loops), type));
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  @Tag("slow")
  void theSimulatedGpuAgreesWithPlainJava(DataType type) {
    Simulation.need();
    long violations = Simulation.counter("violations");
    KernelResults.assertLikePlainJava(new ThreadRanks().onNccl(""), type);
    assertThat(Simulation.counter("violations")).isEqualTo(violations);
  }

  @Test
  void refusesOperandsThatAKernelWouldOverrun() {
    new ThreadRanks()
        .check(
            1,
            comm -> {
              var six = comm.tensor(DataType.FLOAT32, 6);
              Kernels kernels = comm.kernels();
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> kernels.combine(1, six.slice(0, 5), 1, six));
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> kernels.multiply(GemmShape.of(2, 3, 3), six, six, 0, six));
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> kernels.fill(comm.tensor(DataType.INT32, 1), 0));
            });
  }
}
