package io.gradring.transport;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import java.util.Arrays;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/**
 * A call on numbers that follow from the rank and the place, so that a plain loop knows its result.
 */
enum CheckedCall {
  ALL_REDUCE,
  ALL_REDUCE_ARRAY,
  ALL_REDUCE_ASYNC,
  ALL_REDUCE_IN_SPLIT,
  BROADCAST,
  REDUCE,
  ALL_GATHER,
  REDUCE_SCATTER,
  ALL_TO_ALL,
  SEND_RECEIVE,
  BROADCAST_OBJECT,
  ALL_GATHER_OBJECT,
  BARRIER;

  /** Makes the call on about {@code count} numbers, and returns whether its result is right. */
  boolean isRight(Communicator comm, int count, int root) {
    int rank = comm.rank();
    int size = comm.size();
    int part = Math.max(1, count / size);
    long[] mine = numbers(part * size, i -> value(rank, i));
    IntToLongFunction sum = i -> IntStream.range(0, size).mapToLong(r -> value(r, i)).sum();
    try (Tensor in = comm.tensor(DataType.INT64, mine.length);
        Tensor out = comm.tensor(DataType.INT64, mine.length)) {
      in.copyFrom(mine);
      return switch (this) {
        case ALL_REDUCE -> {
          comm.allReduce(in, Op.SUM);
          yield holds(in, sum);
        }
        case ALL_REDUCE_ARRAY -> {
          comm.allReduce(mine, Op.SUM);
          yield Arrays.equals(mine, numbers(mine.length, sum));
        }
        case ALL_REDUCE_ASYNC -> {
          comm.allReduceAsync(in, Op.SUM).join();
          yield holds(in, sum);
        }
        case ALL_REDUCE_IN_SPLIT -> {
          comm.split(rank % 3, rank).allReduce(in, Op.SUM);
          yield holds(
              in,
              i ->
                  IntStream.iterate(rank % 3, r -> r < size, r -> r + 3)
                      .mapToLong(r -> value(r, i))
                      .sum());
        }
        case BROADCAST -> {
          comm.broadcast(in, root);
          yield holds(in, i -> value(root, i));
        }
        case REDUCE -> {
          comm.reduce(in, Op.SUM, root);
          yield holds(in, rank == root ? sum : i -> value(rank, i));
        }
        case ALL_GATHER -> {
          comm.allGather(in.slice(0, part), out);
          yield holds(out, i -> value(i / part, i % part));
        }
        case REDUCE_SCATTER -> {
          comm.reduceScatter(in, out.slice(0, part), Op.SUM);
          yield holds(out.slice(0, part), i -> sum.applyAsLong(rank * part + i));
        }
        case ALL_TO_ALL -> {
          comm.allToAll(in, out);
          yield holds(out, i -> value(i / part, rank * part + i % part));
        }
        case SEND_RECEIVE -> {
          int from = (rank + size - 1) % size;
          comm.sendReceive(in, (rank + 1) % size, out, from);
          yield holds(out, i -> value(from, i));
        }
        case BROADCAST_OBJECT ->
            Arrays.equals(
                comm.broadcastObject(mine, root), numbers(mine.length, i -> value(root, i)));
        case ALL_GATHER_OBJECT ->
            comm.allGatherObject(rank).equals(IntStream.range(0, size).boxed().toList());
        case BARRIER -> {
          comm.barrier();
          yield true;
        }
      };
    }
  }

  /** Never 0, which is what freed memory reads as. */
  private static long value(int rank, int index) {
    return (rank + 1L) * (rank + 7L) * 1_000_003L + index;
  }

  private static long[] numbers(int count, IntToLongFunction rule) {
    return IntStream.range(0, count).mapToLong(rule).toArray();
  }

  private static boolean holds(Tensor tensor, IntToLongFunction expected) {
    long[] found = new long[(int) tensor.count()];
    tensor.copyTo(found);
    return Arrays.equals(found, numbers(found.length, expected));
  }
}
