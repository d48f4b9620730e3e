package io.gradring.kernel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.backend.host.loops.CpuLoops;
import io.gradring.testing.ranks.ThreadRanks;
import org.junit.jupiter.api.Test;

class KernelLayoutTest {
  private record Probe(
      long rows,
      long width,
      @Operand(count = "rows * width") Tensor matrix,
      @Operand(count = "rows + 1", type = DataType.INT32) Tensor starts)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      HostElements.set(matrix, row * width, 7);
    }
  }

  private record Misspelt(long n, @Operand(count = "m") Tensor x) implements Kernel {
    @Override
    public void runInJava(long item) {}
  }

  private record Unmarked(long n, Tensor x) implements Kernel {
    @Override
    public void runInJava(long item) {}
  }

  @Test
  void aTensorOfTheWrongCountOrTypeIsRefusedByName() {
    new ThreadRanks()
        .with(CpuLoops.available().get(0))
        .check(
            1,
            comm -> {
              Tensor matrix = comm.tensor(DataType.FLOAT32, 6);
              Tensor starts = comm.tensor(DataType.INT32, 3);

              assertThatIllegalArgumentException()
                  .isThrownBy(() -> comm.kernels().launch(new Probe(2, 4, matrix, starts)))
                  .withMessageContainingAll("the kernel probe: matrix is", "must be 8 x FLOAT32");
              assertThatIllegalArgumentException()
                  .isThrownBy(
                      () -> comm.kernels().launch(new Probe(2, 3, matrix, matrix.slice(0, 3))))
                  .withMessageContainingAll("starts is", "must be 3 x INT32");
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> comm.kernels().launch(new Probe(2, 3, starts, matrix)))
                  .withMessageContainingAll("matrix is", "takes only [FLOAT");

              comm.kernels().launch(new Probe(2, 3, matrix, starts));
              float[] values = new float[6];
              matrix.copyTo(values);
              assertThat(values).containsExactly(7, 0, 0, 7, 0, 0);
            });
  }

  @Test
  void aWrongDeclarationIsRefusedByName() {
    assertThatIllegalStateException()
        .isThrownBy(() -> KernelLayout.of(Misspelt.class))
        .withMessageContainingAll("x of the kernel misspelt", "names 'm'");
    assertThatIllegalStateException()
        .isThrownBy(() -> KernelLayout.of(Unmarked.class))
        .withMessageContainingAll("x of the kernel unmarked", "@Operand");
  }
}
