package io.gradring.gradient;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.testing.ranks.ThreadRanks;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WrappedCommunicatorTest {
  @Test
  void isRefusedWithTheReasonAndTheRankGoesOn(@TempDir Path folder) {
    String place = folder.toString();
    new ThreadRanks()
        .check(
            2,
            comm -> {
              Communicator wrapper =
                  (Communicator)
                      Proxy.newProxyInstance(
                          Communicator.class.getClassLoader(),
                          new Class<?>[] {Communicator.class},
                          (proxy, method, arguments) -> method.invoke(comm, arguments));

              assertThatIllegalArgumentException()
                  .isThrownBy(() -> GradientSync.on(wrapper))
                  .withMessageContainingAll(
                      "GradientSync on rank " + comm.rank(),
                      "a wrapper hides",
                      "Pass the communicator that the worker was given");
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> Checkpoints.in(wrapper, place))
                  .withMessageContainingAll(
                      "Checkpoints on rank " + comm.rank(), "a wrapper hides");

              int[] ones = {1};
              wrapper.allReduce(ones, Op.SUM);
              assertThat(ones).containsExactly(2);
              assertThat(
                      GradientSync.on(wrapper.split(0, 0))
                          .parameter("a", 3)
                          .build()
                          .gradients()
                          .count())
                  .isEqualTo(3);
            });
  }
}
