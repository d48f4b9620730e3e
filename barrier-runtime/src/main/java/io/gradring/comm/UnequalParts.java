package io.gradring.comm;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.failure.RankFailure;
import io.gradring.signature.Collective;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.LongStream;

/**
 * All-gather and all-to-all of parts whose lengths differ, over any backend. Short parts are padded
 * to the longest, so that they take few steps. Long ones go as they are, between pairs of ranks.
 * Either way, each rank checks the lengths that it expects.
 */
final class UnequalParts {
  /** Padding up to this many bytes in all costs less than a step for each rank. */
  private static final long MAX_PADDED_BYTES = 1 << 20;

  private UnequalParts() {}

  /** Refuses counts that do not cut the tensor into one part for each rank. */
  static List<Tensor> cut(Collective collective, Tensor whole, long[] counts, int size) {
    if (counts.length != size
        || Arrays.stream(counts).anyMatch(count -> count < 0)
        || Arrays.stream(counts).sum() != whole.count()) {
      throw ArgumentChecks.refusal(
          collective,
          "%s does not divide into %d parts of %s".formatted(whole, size, Arrays.toString(counts)));
    }
    List<Tensor> parts = new ArrayList<>();
    long start = 0;
    for (long count : counts) {
      parts.add(whole.slice(start, count));
      start += count;
    }
    return parts;
  }

  static void allGather(InternalCommunicator comm, Tensor mine, List<Tensor> parts) {
    int size = comm.size();
    if (movePadded(comm, List.of(mine), parts, comm::allGather)) {
      return;
    }
    Tensor place = parts.get(comm.rank());
    if (comm.own(mine).address() != comm.own(place).address()) {
      comm.kernels().copy(mine, place);
    }
    // Round the ring, each rank passes on the part that it got last.
    for (int step = 0; step < size - 1; step++) {
      comm.sendReceive(
          parts.get(peer(comm, -step)),
          peer(comm, 1),
          parts.get(peer(comm, -step - 1)),
          peer(comm, -1));
    }
  }

  static void allToAll(InternalCommunicator comm, List<Tensor> sent, List<Tensor> received) {
    if (movePadded(comm, sent, received, comm::allToAll)) {
      return;
    }
    for (int distance = 0; distance < comm.size(); distance++) {
      int to = peer(comm, distance);
      int from = peer(comm, -distance);
      comm.sendReceive(sent.get(to), to, received.get(from), from);
    }
  }

  /** Returns the length of the longest part that any rank sends. */
  private static long agreeOnLengths(
      InternalCommunicator comm, List<Tensor> sent, List<Tensor> expected) {
    long longest = sent.stream().mapToLong(Tensor::count).max().orElseThrow();
    long[] pairs =
        sent.stream().flatMapToLong(part -> LongStream.of(part.count(), longest)).toArray();
    try (Tensor mine = comm.tensor(DataType.INT64, pairs.length);
        Tensor theirs = comm.tensor(DataType.INT64, pairs.length)) {
      mine.copyFrom(pairs);
      comm.allToAll(mine, theirs);
      theirs.copyTo(pairs);
    }
    for (int rank = 0; rank < comm.size(); rank++) {
      if (pairs[2 * rank] != expected.get(rank).count()) {
        throw RankFailure.primary(
            "rank %d sends %d elements to rank %d, which expects %d"
                .formatted(rank, pairs[2 * rank], comm.rank(), expected.get(rank).count()));
      }
    }
    return Arrays.stream(pairs).max().orElseThrow();
  }

  /** Returns whether the parts were short enough for it. Two ranks take one step as they are. */
  private static boolean movePadded(
      InternalCommunicator comm,
      List<Tensor> sent,
      List<Tensor> received,
      BiConsumer<Tensor, Tensor> evenCall) {
    int size = comm.size();
    if (size <= 2) {
      return false;
    }
    DataType type = sent.get(0).type();
    long longest =
        agreeOnLengths(
            comm, sent.size() == 1 ? Collections.nCopies(size, sent.get(0)) : sent, received);
    if (size * longest * type.bytes() > MAX_PADDED_BYTES) {
      return false;
    }
    try (Tensor input = comm.tensor(type, sent.size() * longest);
        Tensor output = comm.tensor(type, received.size() * longest)) {
      for (int i = 0; i < sent.size(); i++) {
        comm.kernels().copy(sent.get(i), input.slice(i * longest, sent.get(i).count()));
      }
      evenCall.accept(input, output);
      for (int i = 0; i < received.size(); i++) {
        comm.kernels().copy(output.slice(i * longest, received.get(i).count()), received.get(i));
      }
    }
    return true;
  }

  private static int peer(InternalCommunicator comm, int distance) {
    return Math.floorMod(comm.rank() + distance, comm.size());
  }
}
