package io.gradring.python.rank;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.bridge.RawMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * A call from Python, as {@code channel.py} packs it. Addresses are the JVM's.
 *
 * <pre>
 *    0  kind (1)  type (1)  op (1)  unused (1)  group (4)
 *    8  peer (4)  source (4)
 *   16  address (8)  count (8)
 *   32  second address (8)  second count (8)
 *   48  length of the payload that follows (8)
 * </pre>
 */
final class Command {

  /** In the order of {@code channel.Kind}. */
  enum Kind {
    DESCRIBE,
    ALLOCATE,
    FREE,
    ALL_REDUCE,
    ADASUM,
    BROADCAST,
    REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    ALL_TO_ALL,
    ALL_GATHER_V,
    ALL_TO_ALL_V,
    SEND,
    RECEIVE,
    SEND_RECEIVE,
    BROADCAST_LENGTH,
    ALL_GATHER_LENGTHS,
    BARRIER,
    SPLIT,
    SUBGROUP,
    REPORT,
    REQUEST,
    FINISH,
    /** Asks for the outcome of the command in the {@link Mailbox}. */
    AWAIT
  }

  private static final List<Kind> KINDS = List.of(Kind.values());
  private static final List<DataType> TYPES = List.of(DataType.values());
  private static final List<Op> OPS = List.of(Op.values());
  private static final byte[] NO_PAYLOAD = {};

  private final ByteBuffer header = Connection.newBuffer(56);
  private byte[] payload = NO_PAYLOAD;

  void readFrom(Connection python) throws IOException {
    python.read(header);
    int length = Math.toIntExact(header.getLong(48));
    payload = length == 0 ? NO_PAYLOAD : python.read(length);
  }

  void readFrom(long address) {
    for (int at = 0; at < header.capacity(); at += Long.BYTES) {
      header.putLong(at, RawMemory.getLong(address + at));
    }
    payload = NO_PAYLOAD;
  }

  Kind kind() {
    return KINDS.get(header.get(0));
  }

  DataType type() {
    return TYPES.get(header.get(1));
  }

  Op op() {
    return OPS.get(header.get(2));
  }

  int group() {
    return header.getInt(4);
  }

  /** The field also holds a root, or a split's colour. */
  int peer() {
    return header.getInt(8);
  }

  /** The field also holds a split's key. */
  int source() {
    return header.getInt(12);
  }

  long address() {
    return header.getLong(16);
  }

  long count() {
    return header.getLong(24);
  }

  Tensor first(Communicator comm) {
    return comm.wrap(address(), type(), count());
  }

  Tensor second(Communicator comm) {
    return comm.wrap(header.getLong(32), type(), secondCount());
  }

  long secondCount() {
    return header.getLong(40);
  }

  byte[] payload() {
    return payload;
  }
}
