package io.gradring.python.rows;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.ScratchTensor;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * Passes rows among all ranks, in rounds of bounded size. Every rank makes one, and finishes it.
 */
final class RowExchange implements AutoCloseable {
  private static final long BYTES_FOR_A_RANK = 1 << 20;
  private static final long MAX_ROUND_BYTES = 16 << 20;

  interface Receiver {
    /** The rows are in the order of their sending, and valid during the call. */
    void accept(int sender, Frames.Reader rows);
  }

  private final InternalCommunicator communicator;
  private final Receiver receiver;
  private final List<Frames> outgoing;
  private final long roundBytes;
  private final ScratchTensor sent;
  private final ScratchTensor received;
  private long waiting;

  RowExchange(InternalCommunicator communicator, Receiver receiver) {
    this.communicator = communicator;
    this.receiver = receiver;
    this.outgoing = Stream.generate(Frames::new).limit(communicator.size()).toList();
    this.roundBytes = Math.min(MAX_ROUND_BYTES, BYTES_FOR_A_RANK * communicator.size());
    this.sent = communicator.newScratch();
    this.received = communicator.newScratch();
  }

  /** Where to add one row of so many bytes for a rank. It may first wait for the other ranks. */
  Frames to(int rank, int rowBytes) {
    if (waiting >= roundBytes) {
      round(true);
    }
    waiting += Frames.HEADER_BYTES + rowBytes;
    return outgoing.get(rank);
  }

  /** Returns once all ranks' rows have arrived. */
  void finish() {
    boolean othersHaveMore = true;
    while (othersHaveMore) {
      othersHaveMore = round(false);
    }
  }

  @Override
  public void close() {
    sent.close();
    received.close();
  }

  /** Returns whether any rank has more. */
  private boolean round(boolean hasMore) {
    int ranks = communicator.size();
    int self = communicator.rank();
    long[] sentBytes = new long[ranks];
    Arrays.setAll(sentBytes, rank -> rank == self ? 0 : outgoing.get(rank).size());
    long[] announced = announce(sentBytes, hasMore);
    long[] receivedBytes = Arrays.stream(announced).map(word -> word >> 1).toArray();

    Tensor from = sent.of(DataType.UINT8, Arrays.stream(sentBytes).sum());
    Tensor to = received.of(DataType.UINT8, Arrays.stream(receivedBytes).sum());
    long address = from.address();
    for (int rank = 0; rank < ranks; address += sentBytes[rank++]) {
      if (rank != self) {
        outgoing.get(rank).copyTo(address);
      }
    }
    communicator.allToAllV(from, sentBytes, to, receivedBytes);
    address = to.address();
    for (int rank = 0; rank < ranks; address += receivedBytes[rank++]) {
      receiver.accept(
          rank,
          rank == self
              ? outgoing.get(self).reader()
              : new Frames.Reader(null, address, receivedBytes[rank]));
    }
    outgoing.forEach(Frames::clear);
    waiting = 0;
    return Arrays.stream(announced).anyMatch(word -> (word & 1) == 1);
  }

  /** Each word is a count of bytes, and in its lowest bit whether another round must follow. */
  private long[] announce(long[] sentBytes, boolean hasMore) {
    long[] words = Arrays.stream(sentBytes).map(bytes -> bytes << 1 | (hasMore ? 1 : 0)).toArray();
    Tensor mine = sent.of(DataType.INT64, words.length);
    Tensor theirs = received.of(DataType.INT64, words.length);
    mine.copyFrom(words);
    communicator.allToAll(mine, theirs);
    theirs.copyTo(words);
    return words;
  }
}
