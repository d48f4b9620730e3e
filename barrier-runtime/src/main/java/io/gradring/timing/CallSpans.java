package io.gradring.timing;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;

/**
 * A rank's calls for the timeline, kept until they are sent. Past a limit they are only counted.
 */
public final class CallSpans {
  /** How many longs a span takes. Its start is in nanoseconds since 1970, by this host's clock. */
  public static final int COLLECTIVE = 0;

  public static final int ASYNC = 1;
  public static final int START = 2;
  public static final int DURATION = 3;
  public static final int WAITED = 4;
  public static final int BYTES = 5;
  public static final int WORDS = 6;

  private static final int MAX_UNSENT = 20_000;
  private static final int MAX_IN_ALL = 200_000;

  private final long clockOffset =
      ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - System.nanoTime();
  private final long[] words = new long[MAX_UNSENT * WORDS];
  private int length;
  private long kept;

  public synchronized long[] take() {
    long[] taken = Arrays.copyOf(words, length);
    length = 0;
    return taken;
  }

  synchronized void add(
      int collective, boolean async, long began, long took, long waited, long bytes) {
    if (length < words.length && kept < MAX_IN_ALL) {
      words[length + COLLECTIVE] = collective;
      words[length + ASYNC] = async ? 1 : 0;
      words[length + START] = began + clockOffset;
      words[length + DURATION] = took;
      words[length + WAITED] = waited;
      words[length + BYTES] = bytes;
      length += WORDS;
      kept++;
    }
  }
}
