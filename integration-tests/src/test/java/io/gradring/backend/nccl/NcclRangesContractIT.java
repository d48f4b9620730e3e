package io.gradring.backend.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.backend.vendor.HostGpus;
import io.gradring.comm.CommunicatorContract;
import io.gradring.testing.gpu.NcclRange;
import io.gradring.testing.gpu.StrictSimulation;
import io.gradring.testing.ranks.Ranks;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.extension.TestExecutionExceptionHandler;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** The contract on each range of NCCL's versions, with two ranks on one host and one on another. */
@ParameterizedClass
@EnumSource(NcclRange.class)
@ExtendWith(StrictSimulation.class)
class NcclRangesContractIT extends CommunicatorContract {
  @Parameter NcclRange range;

  /** On the oldest ranges a case ends at its first call that they lack, which must be refused. */
  @RegisterExtension
  final TestExecutionExceptionHandler refusals =
      (context, thrown) -> {
        String message = String.valueOf(thrown.getMessage());
        String posed = ", and this is " + range.release();
        if (!(!range.isAtLeast(NcclRange.FROM_2_10) && message.contains("NCCL 2.10" + posed))
            && !(!range.isAtLeast(NcclRange.FROM_2_7) && message.contains("NCCL 2.7" + posed))) {
          throw thrown;
        }
      };

  @Override
  protected Ranks ranks() {
    // The oldest NCCL holds a process's ranks together, so they cannot pose as several hosts.
    return range.ranks().onHosts(rank -> range.isAtLeast(NcclRange.FROM_2_7) ? rank / 2 : 0);
  }

  @Override
  protected int longCount() {
    return 10_007;
  }

  @Override
  protected IntStream sizes() {
    return IntStream.of(1, size());
  }

  @Test
  void theLibraryPosesAsTheRangesRelease() {
    assertThat(HostGpus.nccl(range.library()).version()).isEqualTo(range.release());
  }
}
