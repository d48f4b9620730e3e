package io.gradring.benchmarks.host;

import static io.gradring.benchmarks.host.AllReduceComparison.compile;
import static io.gradring.benchmarks.host.AllReduceComparison.gradring;
import static io.gradring.benchmarks.host.AllReduceComparison.inOrder;

import io.gradring.Op;
import io.gradring.backend.host.algorithm.AlgorithmThresholds;
import io.gradring.benchmarks.Table;
import io.gradring.testing.ranks.Ranks;
import io.gradring.testing.ranks.ThreadRanks;
import io.gradring.transport.mesh.MeshOptions.Transport;

/** Forces each of two algorithms at sizes around the point where the host backend switches. */
public final class SwitchPoints {
  private static final int ALWAYS = 1 << 30;

  private SwitchPoints() {}

  public static void run() {
    compare(
        2,
        "Whole fold",
        forced(Transport.SHM, ALWAYS),
        "In place",
        forced(Transport.SHM, 0),
        64,
        4 << 10);
    compare(
        2,
        "Doubling",
        forced(Transport.TCP, ALWAYS),
        "Ring",
        forced(Transport.TCP, 0),
        16 << 10,
        1 << 20);
    compare(
        4,
        "Doubling",
        forced(Transport.TCP, ALWAYS),
        "Ring",
        forced(Transport.TCP, 0),
        16 << 10,
        1 << 20);
  }

  private static Ranks forced(Transport transport, int smallUpTo) {
    return new ThreadRanks()
        .over(transport, 0)
        .with(
            new AlgorithmThresholds(
                smallUpTo,
                smallUpTo,
                AlgorithmThresholds.MEASURED.segment(),
                AlgorithmThresholds.MEASURED.share()));
  }

  private static void compare(
      int size, String small, Ranks forSmall, String large, Ranks forLarge, long from, long to) {
    compile(forSmall, size, Op.SUM, false);
    compile(forLarge, size, Op.SUM, false);
    Table table = new Table();
    for (long next = from; next <= to; next *= 2) {
      long bytes = next;
      table.measure(
          Table.size(bytes),
          3,
          inOrder(
              small,
              () -> gradring(forSmall, size, Op.SUM, false, bytes),
              large,
              () -> gradring(forLarge, size, Op.SUM, false, bytes)));
    }
    table.ratio(small, large).print("µs, " + size + " ranks");
  }
}
