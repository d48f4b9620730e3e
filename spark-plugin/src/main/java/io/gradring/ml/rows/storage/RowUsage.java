package io.gradring.ml.rows.storage;

import java.util.List;
import java.util.Optional;
import org.apache.spark.util.Utils;

/** The size of one rank's packed rows, and how much of it every pass reads from a file. */
public record RowUsage(long bytes, long spilledBytes) {
  public static final RowUsage NONE = new RowUsage(0, 0);

  /** Empty if all of the ranks' rows were in memory. */
  public static Optional<String> describeSpill(List<RowUsage> ranks) {
    long spilling = ranks.stream().filter(rank -> rank.spilledBytes > 0).count();
    if (spilling == 0) {
      return Optional.empty();
    }
    return Optional.of(
        "%s of its %s of rows did not fit in memory, on %d of %d workers, and were read from local files in every pass"
            .formatted(
                Utils.bytesToString(ranks.stream().mapToLong(RowUsage::spilledBytes).sum()),
                Utils.bytesToString(ranks.stream().mapToLong(RowUsage::bytes).sum()),
                spilling,
                ranks.size()));
  }
}
