package io.gradring.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.List;
import org.junit.jupiter.api.Test;

class BenchDataPatternTest {
  @Test
  void findsNothingWrongInAnyCollectiveAndCountsWhatIs() {
    new ThreadRanks()
        .check(
            3,
            comm -> {
              for (BenchCollective collective : BenchCollective.values()) {
                for (Op op :
                    collective.reduces()
                        ? List.of(Op.SUM, Op.AVERAGE, Op.MIN, Op.MAX, Op.PRODUCT)
                        : List.of(Op.SUM)) {
                  for (DataType type : DataType.values()) {
                    BenchDataPattern values =
                        new BenchDataPattern(collective, type, op, comm.rank(), comm.size());
                    Tensor input = comm.tensor(type, collective.hasParts() ? 900 : 300);
                    Tensor output =
                        collective.isInPlace() ? input : comm.tensor(type, input.count());
                    values.fill(input);
                    collective.call(comm, input, output, 300, op).run();
                    assertThat(values.countWrong(output, 300)).as("%s", values).isZero();
                    output.slice(7, 2).copyFrom(new int[] {127, 127});
                    assertThat(values.countWrong(output, 300)).as("%s", values).isEqualTo(2);
                  }
                }
              }
            });
  }
}
