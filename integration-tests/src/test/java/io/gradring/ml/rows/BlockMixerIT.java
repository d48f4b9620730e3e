package io.gradring.ml.rows;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.testing.ranks.ThreadRanks;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BlockMixerIT {
  private static final int ROWS_IN_BLOCK = 10;

  /** Rank r has r blocks. A row's label is its rank, and its weight and features its number. */
  @Test
  void everyRankGetsAnEqualPartOfEachRanksRowsWhole() {
    List<List<List<Double>>> dealt =
        new ThreadRanks()
            .run(
                4,
                comm -> {
                  BlockMixer mixer = new BlockMixer(comm);
                  List<List<Double>> rows = new ArrayList<>();
                  for (int number = 0; mixer.anyHasMore(); number++) {
                    mixer
                        .round(number < comm.rank() ? Optional.of(block(comm.rank(), number)) : Optional.empty())
                        .ifPresent(block -> rows.addAll(rowsOf(block)));
                  }
                  return rows;
                });
    List<List<Double>> all = new ArrayList<>();
    for (int rank = 0; rank < 4; rank++) {
      for (int number = 0; number < rank; number++) {
        all.addAll(rowsOf(block(rank, number)));
      }
      double label = rank;
      long even = ROWS_IN_BLOCK * rank / 4;
      assertThat(dealt)
          .allSatisfy(rows -> assertThat(rows.stream().filter(row -> row.get(0) == label).count()).isBetween(even, even + 1));
    }
    assertThat(dealt.stream().flatMap(List::stream)).containsExactlyInAnyOrderElementsOf(all);
  }

  private static HeapBlock block(int rank, int number) {
    double[] numbers = IntStream.range(0, ROWS_IN_BLOCK).mapToDouble(row -> number * ROWS_IN_BLOCK + row).toArray();
    return HeapBlock.of(
        2,
        IntStream.range(0, ROWS_IN_BLOCK).mapToDouble(row -> rank).toArray(),
        numbers,
        IntStream.range(0, 2 * ROWS_IN_BLOCK).mapToDouble(at -> numbers[at / 2] + at % 2).toArray(),
        new int[0],
        new int[0]);
  }

  private static List<List<Double>> rowsOf(HeapBlock block) {
    return IntStream.range(0, block.rows())
        .mapToObj(row -> List.of(block.labels()[row], block.weights()[row], block.values()[2 * row], block.values()[2 * row + 1]))
        .toList();
  }
}
