package io.gradring.bridge;

import java.util.List;

/**
 * One NCCL library, or AMD's RCCL, which has the same symbols and version numbers. Calls that take
 * a communicator return NCCL's status, which the caller must follow up: see {@link #IN_PROGRESS}.
 */
public final class Nccl {
  public static final int SUCCESS = 0;

  /** A non-blocking communicator returns this. Poll {@link #asyncError} before anything else. */
  public static final int IN_PROGRESS = 7;

  /** A peer has gone, or the network to it. */
  public static final int REMOTE_ERROR = 6;

  /** A system call has failed. Before 2.13 a lost peer is reported so too. */
  public static final int SYSTEM_ERROR = 2;

  public static final int INVALID_USAGE = 5;

  public static final int UNIQUE_ID_BYTES = 128;

  private final String name;
  private final SharedLibrary library;
  private final int version;
  private final long asyncError;
  private final long rankCount;
  private final long allReduce;
  private final long broadcast;
  private final long reduce;
  private final long allGather;
  private final long reduceScatter;
  private final long send;
  private final long receive;
  private final NativeFunction groupStart;
  private final NativeFunction groupEnd;

  /** Opens the first of {@code candidates} that loads. */
  public Nccl(String name, List<String> candidates, String remedy) {
    this.name = name;
    library = SharedLibrary.open(name, candidates, remedy);
    int code = (int) NativeBuffer.wordFrom(library.function("ncclGetVersion")::call);
    version = code < 10_000 ? code / 1000 * 10_000 + code % 1000 : code;
    asyncError = library.symbol("ncclCommGetAsyncError");
    rankCount = library.symbol("ncclCommCount");
    allReduce = library.symbol("ncclAllReduce");
    broadcast = library.symbol("ncclBroadcast");
    reduce = library.symbol("ncclReduce");
    allGather = library.symbol("ncclAllGather");
    reduceScatter = library.symbol("ncclReduceScatter");
    send = hasTransfers() ? library.symbol("ncclSend") : 0;
    receive = hasTransfers() ? library.symbol("ncclRecv") : 0;
    groupStart = library.function("ncclGroupStart");
    groupEnd = library.function("ncclGroupEnd");
  }

  /** NCCL or RCCL. */
  public String name() {
    return name;
  }

  /** Whether {@link #send} and {@link #receive} may be called. */
  public boolean hasTransfers() {
    return isAtLeast(7);
  }

  /** Such as 2.28.9. */
  public String version() {
    return version / 10_000 + "." + version / 100 % 100 + "." + version % 100;
  }

  /** Whether this is NCCL 2.{@code minor} or later. */
  public boolean isAtLeast(int minor) {
    return version >= 20_000 + minor * 100;
  }

  /** Whether the process had this library already, so that it may have read its variables. */
  public boolean wasLoadedByOthers() {
    return library.wasLoadedBefore();
  }

  public String path() {
    return Posix.fileOf(allReduce);
  }

  /** NCCL's message for a status, with its last warning where it keeps one. */
  public String describe(int status) {
    long lastError = library.optionalSymbol("ncclGetLastError");
    String detail = lastError == 0 ? "" : lastError(lastError).strip();
    return library.function("ncclGetErrorString").textOf(status)
        + (detail.isEmpty() ? "" : ": " + detail);
  }

  /** Starts the listener, in this process, that one communicator's ranks will meet at. */
  public byte[] uniqueId() {
    byte[] id = new byte[UNIQUE_ID_BYTES];
    int status = uniqueId(library.symbol("ncclGetUniqueId"), id);
    if (status != SUCCESS) {
      throw new BridgeException("ncclGetUniqueId failed: " + describe(status));
    }
    return id;
  }

  /** Waits for all ranks and cannot be aborted. Stores the communicator at {@code result}. */
  public int initBlocking(long result, int size, byte[] id, int rank) {
    return initBlocking(library.symbol("ncclCommInitRank"), result, size, checked(id), rank);
  }

  /** Needs NCCL 2.14. Stores the communicator at {@code result} before it is ready. */
  public int initNonBlocking(long result, int size, byte[] id, int rank) {
    return initNonBlocking(
        library.symbol("ncclCommInitRankConfig"), result, size, checked(id), rank);
  }

  /**
   * Needs NCCL 2.18. Makes a blocking duplicate of {@code parent}, and stores it at {@code result}
   * by the time the parent is no longer in progress, even if the split has failed. Success here
   * means only that it has begun.
   */
  public int splitBlocking(long parent, int rank, long result) {
    return splitBlocking(library.symbol("ncclCommSplit"), parent, rank, result);
  }

  /** Stops the communicator's work and frees it. */
  public int abort(long communicator) {
    return library.function("ncclCommAbort").call(communicator);
  }

  public int asyncError(long communicator) {
    return asyncError(asyncError, communicator);
  }

  /**
   * Has NCCL 2.19 to 2.25 join the finished job of the communicator's last call. Any call on the
   * communicator does that, and {@code ncclCommCount} does nothing else.
   */
  public int joinJob(long communicator) {
    return countRanks(rankCount, communicator);
  }

  public int allReduce(long values, long count, int type, int op, long communicator, long stream) {
    return collective(allReduce, values, values, count, type, op, communicator, stream);
  }

  public int broadcast(
      long values, long count, int type, int root, long communicator, long stream) {
    return collective(broadcast, values, values, count, type, root, communicator, stream);
  }

  public int reduce(
      long values, long count, int type, int op, int root, long communicator, long stream) {
    return reduce(reduce, values, count, type, op, root, communicator, stream);
  }

  public int allGather(long part, long whole, long partBytes, long communicator, long stream) {
    return allGather(allGather, part, whole, partBytes, communicator, stream);
  }

  public int reduceScatter(
      long whole, long part, long partCount, int type, int op, long communicator, long stream) {
    return collective(reduceScatter, whole, part, partCount, type, op, communicator, stream);
  }

  public int send(long values, long bytes, int peer, long communicator, long stream) {
    return transfer(send, values, bytes, peer, communicator, stream);
  }

  public int receive(long values, long bytes, int peer, long communicator, long stream) {
    return transfer(receive, values, bytes, peer, communicator, stream);
  }

  public int groupStart() {
    return groupStart.call(0);
  }

  public int groupEnd() {
    return groupEnd.call(0);
  }

  private static byte[] checked(byte[] id) {
    if (id.length != UNIQUE_ID_BYTES) {
      throw new BridgeException("a unique id has " + UNIQUE_ID_BYTES + " bytes, not " + id.length);
    }
    return id;
  }

  private static native String lastError(long function);

  private static native int uniqueId(long function, byte[] id);

  private static native int initBlocking(long function, long result, int size, byte[] id, int rank);

  private static native int initNonBlocking(
      long function, long result, int size, byte[] id, int rank);

  private static native int splitBlocking(long function, long parent, int rank, long result);

  private static native int asyncError(long function, long communicator);

  private static native int countRanks(long function, long communicator);

  private static native int collective(
      long function,
      long send,
      long receive,
      long count,
      int type,
      int option,
      long communicator,
      long stream);

  private static native int reduce(
      long function,
      long values,
      long count,
      int type,
      int op,
      int root,
      long communicator,
      long stream);

  private static native int allGather(
      long function, long part, long whole, long bytes, long communicator, long stream);

  private static native int transfer(
      long function, long values, long bytes, int peer, long communicator, long stream);
}
