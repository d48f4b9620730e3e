package io.gradring.ml.rows.storage;

/** How much of the backend's memory one rank's rows, and copies of them, may take. */
public final class RowBudget implements AutoCloseable {
  private static final ProcessQuota HOST_MEMORY = new ProcessQuota();

  private final long bytes;
  private final boolean usesStorageMemory;
  private final ProcessQuota quota;
  private final long processLimit;
  private boolean keepsHalfForCopy;
  private long rowBytes;
  private long copyBytes;

  private RowBudget(long bytes, boolean usesStorageMemory, ProcessQuota quota, long processLimit) {
    this.bytes = bytes;
    this.usesStorageMemory = usesStorageMemory;
    this.quota = quota;
    this.processLimit = processLimit;
  }

  /** All that the rank may keep in any memory. */
  public static RowBudget exactly(long bytes) {
    return new RowBudget(bytes, false, new ProcessQuota(), bytes);
  }

  /** The budget on a GPU, which the rank has to itself. */
  static RowBudget ofDevice(long bytes) {
    return new RowBudget(bytes, true, new ProcessQuota(), bytes);
  }

  /** A share of what all of this JVM's fits may take of the host's memory. */
  static RowBudget ofHost(long processBytes, int ranksInProcess) {
    return new RowBudget(processBytes / ranksInProcess, true, HOST_MEMORY, processBytes);
  }

  public long bytes() {
    return bytes;
  }

  /** Call it before any rows are counted. */
  public void keepHalfForCopy() {
    keepsHalfForCopy = true;
  }

  /** What is left for rows, unless another fit takes it first. */
  public long room() {
    return (keepsHalfForCopy ? bytes / 2 : bytes) - rowBytes;
  }

  /** Counts the rows if they fit. */
  public boolean admit(long more) {
    boolean fits = more <= room() && quota.take(more, processLimit);
    rowBytes += fits ? more : 0;
    return fits;
  }

  /** Returns how much of it there is. Copies are made in turn, so they share their room. */
  public long reserveCopy(long wanted) {
    long missing = Math.min(wanted, Math.min(bytes / 2, bytes - rowBytes)) - copyBytes;
    copyBytes += quota.takeUpTo(missing, processLimit);
    return Math.min(wanted, copyBytes);
  }

  @Override
  public void close() {
    quota.release(rowBytes + copyBytes);
    rowBytes = 0;
    copyBytes = 0;
  }

  boolean usesStorageMemory() {
    return usesStorageMemory;
  }
}
