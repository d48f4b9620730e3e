package io.gradring.comm;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.failure.DecommissionNotices;
import io.gradring.failure.RankHealth;
import io.gradring.kernel.Kernels;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.MemoryLimits;
import io.gradring.memory.ScratchTensor;
import io.gradring.transport.agreement.ExternalCallCheck;
import io.gradring.transport.mesh.MessageRelay;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** A communicator as Gradring's own layers see it: the gradient layer and the estimators. */
public interface InternalCommunicator extends Communicator {
  /**
   * Checks a communicator that a user passed in. A wrapper is refused, and not unwrapped: it would
   * see only some of the calls.
   *
   * @param operation what needs it, for the refusal
   */
  static InternalCommunicator require(Communicator communicator, String operation) {
    if (Objects.requireNonNull(communicator, "communicator") instanceof InternalCommunicator own) {
      return own;
    }
    throw new IllegalArgumentException(
        "Cannot use "
            + operation
            + " on rank "
            + communicator.rank()
            + " with a "
            + communicator.getClass().getName()
            + ": it works on the rank's memory and call order directly, which a wrapper hides. Pass"
            + " the communicator that the worker was given, or one from its split. To see every"
            + " call, set spark.gradring.timeline");
  }

  @Override
  DeviceTensor tensor(DataType type, long count);

  @Override
  InternalCommunicator split(int color, int key);

  /** A communicator of these ranks, in this order. Only they call it. */
  InternalCommunicator subgroup(int[] members);

  /** Whether it can send and receive, which all-to-all, subgroups and unequal parts need too. */
  boolean hasTransfers();

  /** An all-gather in which rank i has {@code counts[i]} elements. It may be in place. */
  void allGatherV(Tensor part, Tensor whole, long[] counts);

  /** An all-to-all in which this rank exchanges so many elements with each other rank. */
  void allToAllV(Tensor send, long[] sendCounts, Tensor receive, long[] receiveCounts);

  /** Returns once all ranks are about to make this allreduce, which they then make in pieces. */
  void agreeOnAllReduce(DataType type, long count, Op op);

  /**
   * Returns once every worker has made its last call. The rank does this if its worker does not.
   */
  void finish();

  RankHealth health();

  /** Whether all ranks share memory. */
  boolean isInOneDomain();

  /** A zeroed tensor that takes no part in collectives, and so uses up no shared memory. */
  DeviceTensor privateTensor(DataType type, long count);

  /** Returns the tensor, or refuses one that is not this rank's own. */
  DeviceTensor own(Tensor tensor);

  ScratchTensor newScratch();

  /** Returns what closes every tensor that the rank makes from now until it runs. */
  Runnable tensorScope();

  MemoryLimits memoryLimits();

  /** How many of the ranks are in this JVM, and so share its heap. */
  int processSize();

  /** Whether this is the lowest of those ranks. */
  boolean isFirstInProcess();

  Kernels kernels();

  /** Runs several steps as one call. All of a rank's communicators share it. */
  CallScheduler scheduler();

  /** An Adasum allreduce of several tensors, which end at the given offsets in {@code values}. */
  void adasum(Tensor values, long[] ends);

  /** All of a rank's communicators share them. */
  RankResources resources();

  /** Takes over the channels. Peers are ranks of the whole run. */
  MessageRelay relayMessages(ReadableByteChannel outgoing, WritableByteChannel incoming);

  /** A rank has one at most, which its caller must close. */
  ExternalCallCheck newExternalCallCheck();

  /** The Hadoop settings of the run's session. */
  Map<String, String> fileSystemSettings();

  /** Empty, on every rank, where the cluster gives no notice. */
  Optional<DecommissionNotices> decommissionNotices();
}
