package io.gradring.python.rows;

import java.util.List;

/**
 * Which rank gets each row of a table that is sorted by hash. {@code _rows/deal.py} explains the
 * rule, and reads the rows by it.
 *
 * @param turns the ranks, in the order in which they are dealt to
 */
record Deal(long rows, int shards, List<Integer> turns) {
  int rankOf(long row) {
    int ranks = turns.size();
    int owned = shards - shards % ranks;
    int shard = (int) (row % shards);
    long turn =
        shard < owned
            ? shard
            : row / shards * (shards - owned) + shard - owned + Math.min(rows % shards, owned);
    return turns.get((int) (turn % ranks));
  }
}
