package io.gradring.benchmarks.host;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.benchmarks.Peer;
import io.gradring.benchmarks.Table;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.GemmShape;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** The perceptron's float32 products, and a square one, beside OpenBLAS on one thread. */
public final class ProductComparison {
  private static final List<GemmShape> SHAPES =
      List.of(
          GemmShape.of(128, 128, 784),
          GemmShape.of(784, 128, 128).withTransposedA(),
          GemmShape.of(128, 10, 128),
          GemmShape.of(128, 128, 10).withTransposedB(),
          GemmShape.of(1024, 1024, 1024));

  private ProductComparison() {}

  public static void run() {
    Peer blas = Peer.compile("cc", "open_blas.c", "-lopenblas");
    Table table = new Table();
    for (GemmShape shape : SHAPES) {
      double flops = 2e-3 * shape.m() * shape.n() * shape.k();
      String name =
          (shape.transposedA() ? "AᵀB " : shape.transposedB() ? "ABᵀ " : "AB ")
              + shape.m()
              + "×"
              + shape.n()
              + "×"
              + shape.k();
      table.measure(
          name,
          5,
          AllReduceComparison.inOrder(
              "Gradring",
                  () -> flops / new ThreadRanks().run(1, comm -> microseconds(comm, shape)).get(0),
              "OpenBLAS",
                  () ->
                      flops
                          / blas.microseconds(
                              shape.m(),
                              shape.n(),
                              shape.k(),
                              shape.transposedA() ? 1 : 0,
                              shape.transposedB() ? 1 : 0)));
    }
    table.ratio("Gradring", "OpenBLAS").print("GFLOP/s");
  }

  private static double microseconds(InternalCommunicator comm, GemmShape shape) {
    Tensor a = drawn(comm, shape.m() * shape.k());
    Tensor b = drawn(comm, shape.k() * shape.n());
    Tensor c = drawn(comm, shape.m() * shape.n());
    int calls = (int) Math.max(1, 2e8 / shape.m() / shape.n() / shape.k());
    List<Double> batches = new ArrayList<>();
    while (batches.size() < 20) {
      long start = System.nanoTime();
      for (int call = 0; call < calls; call++) {
        comm.kernels().multiply(shape, a, b, 0, c);
      }
      batches.add((double) (System.nanoTime() - start) / 1e3 / calls);
    }
    return Table.median(batches);
  }

  private static Tensor drawn(InternalCommunicator comm, int count) {
    Tensor tensor = comm.tensor(DataType.FLOAT32, count);
    tensor.copyFrom(new Random(count).doubles(count).toArray());
    return tensor;
  }
}
