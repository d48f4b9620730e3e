package io.gradring.ml.checkpoint;

import io.gradring.Communicator;
import io.gradring.Op;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.commons.codec.digest.DigestUtils;

/**
 * Tells rows from others, in whatever order and form and on however many ranks. It is the sum of
 * the rows' SHA-256 hashes, of which it keeps two 64-bit words.
 */
public final class RowChecksum {
  private static final int ENTRY_BYTES = Integer.BYTES + Double.BYTES;
  private static final int LEGACY = 2;
  private static final int SUMS = 3;

  private final MessageDigest digest = DigestUtils.getSha256Digest();
  private final ByteBuffer pending = ByteBuffer.allocate(1 << 12);
  private final long[] sums = new long[SUMS];
  private long legacyHash;

  public void beginRow(double label, double weight) {
    pending.putDouble(label).putDouble(weight);
    legacyHash = Migration.hash(Migration.hash(0, label), weight);
  }

  /** Columns must rise. Zeros count for nothing, so a row's dense and sparse forms are alike. */
  public void add(int column, double value) {
    if (value != 0) {
      if (pending.remaining() < ENTRY_BYTES) {
        flush();
      }
      pending.putInt(column).putDouble(value);
      legacyHash = Migration.hash(legacyHash + column, value);
    }
  }

  public void endRow() {
    flush();
    ByteBuffer hash = ByteBuffer.wrap(digest.digest());
    sums[0] += hash.getLong();
    sums[1] += hash.getLong();
    sums[LEGACY] += legacyHash;
  }

  /** Merges all ranks' parts. This is a collective call. */
  public static FitIdentity merge(
      Communicator communicator, List<RowChecksum> parts, long rows, int columns) {
    long[] sums = new long[SUMS];
    Arrays.setAll(sums, i -> parts.stream().mapToLong(part -> part.sums[i]).sum());
    communicator.allReduce(sums, Op.SUM);
    return new FitIdentity(
        String.format(
            Locale.ROOT,
            "%d rows of %d features with SHA-256 sum %016x%016x",
            rows,
            columns,
            sums[0],
            sums[1]),
        rows + " rows with checksum " + Long.toHexString(sums[LEGACY]));
  }

  private void flush() {
    digest.update(pending.flip());
    pending.clear();
  }
}
