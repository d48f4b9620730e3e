package io.gradring.cli.bench;

import io.gradring.Communicator;
import io.gradring.Op;
import io.gradring.Tensor;

/** The collectives that {@code bench} times, with nccl-tests' meaning of size and bus bandwidth. */
public enum BenchCollective {
  ALLREDUCE,
  BROADCAST,
  REDUCE,
  ALLGATHER,
  REDUCESCATTER,
  ALLTOALL,
  SENDRECV;

  static final int ROOT = 0;

  /**
   * Whether the buffer holds one part for each rank. The size is then of the whole buffer, and the
   * count of one part.
   */
  public boolean hasParts() {
    return this == ALLGATHER || this == REDUCESCATTER || this == ALLTOALL;
  }

  public boolean reduces() {
    return this == ALLREDUCE || this == REDUCE || this == REDUCESCATTER;
  }

  boolean hasRoot() {
    return this == BROADCAST || this == REDUCE;
  }

  public boolean isInPlace() {
    return this != ALLTOALL && this != SENDRECV;
  }

  /** Bus bandwidth divided by algorithm bandwidth. */
  double busFactor(int ranks) {
    return this == ALLREDUCE ? 2.0 * (ranks - 1) / ranks : hasParts() ? (ranks - 1.0) / ranks : 1;
  }

  /** The call, which reads {@code input} and writes {@code output}. */
  public Runnable call(Communicator communicator, Tensor input, Tensor output, long count, Op op) {
    int rank = communicator.rank();
    int size = communicator.size();
    Tensor part = input.slice(hasParts() ? rank * count : 0, count);
    return switch (this) {
      case ALLREDUCE -> () -> communicator.allReduce(input, op);
      case BROADCAST -> () -> communicator.broadcast(input, ROOT);
      case REDUCE -> () -> communicator.reduce(input, op, ROOT);
      case ALLGATHER -> () -> communicator.allGather(part, input);
      case REDUCESCATTER -> () -> communicator.reduceScatter(input, part, op);
      case ALLTOALL -> () -> communicator.allToAll(input, output);
      case SENDRECV ->
          () ->
              communicator.sendReceive(input, (rank + 1) % size, output, (rank + size - 1) % size);
    };
  }
}
