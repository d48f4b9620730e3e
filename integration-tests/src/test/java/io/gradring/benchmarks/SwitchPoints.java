package io.gradring.benchmarks;

import static io.gradring.benchmarks.AllReduceComparison.compile;
import static io.gradring.benchmarks.AllReduceComparison.gradring;
import static io.gradring.benchmarks.AllReduceComparison.inOrder;

import io.gradring.Op;
import io.gradring.host.Tuning;
import io.gradring.testing.Ranks;
import io.gradring.testing.ThreadRanks;
import io.gradring.transport.MeshOptions.Transport;

/** Forces each of two algorithms at sizes around the point where the host backend switches. */
final class SwitchPoints {
  private static final int ALWAYS = 1 << 30;

  private SwitchPoints() {}

  static void run() {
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
        .with(new Tuning(smallUpTo, smallUpTo, Tuning.MEASURED.segment(), Tuning.MEASURED.share()));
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
