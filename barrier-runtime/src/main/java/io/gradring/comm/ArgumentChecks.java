package io.gradring.comm;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.memory.DeviceTensor;
import io.gradring.memory.Elements;
import io.gradring.signature.Collective;
import org.jspecify.annotations.Nullable;

/** The checks on a collective's arguments. */
final class ArgumentChecks {
  private ArgumentChecks() {}

  static <V> V present(Collective collective, String name, @Nullable V value) {
    if (value == null) {
      throw refusal(collective, name + " is null");
    }
    return value;
  }

  static void reduction(Collective collective, DataType type, @Nullable Op op) {
    if (present(collective, "op", op) != Op.ADASUM) {
      return;
    }
    if (collective != Collective.ALL_REDUCE) {
      throw refusal(collective, "ADASUM is only for allReduce");
    }
    if (Elements.isInteger(type)) {
      throw refusal(collective, "ADASUM needs floats, not " + type);
    }
  }

  static void rank(Collective collective, int rank, int size) {
    if (rank < 0 || rank >= size) {
      throw refusal(collective, "there is no rank " + rank + " among 0 to " + (size - 1));
    }
  }

  /**
   * A part is one {@code size}th of the whole, and lies outside it or at this rank's place in it.
   */
  static void partOf(
      Collective collective, DeviceTensor part, DeviceTensor whole, int rank, int size) {
    if (part.type() != whole.type() || part.count() * size != whole.count()) {
      throw refusal(
          collective,
          "the whole must hold %d parts of one type, but it is %s and the part is %s"
              .formatted(size, whole, part));
    }
    if (part.overlaps(whole) && part.address() != whole.address() + rank * part.bytes()) {
      throw refusal(collective, "the part overlaps the whole, but not at this rank's own place");
    }
  }

  static void alike(Collective collective, DeviceTensor send, DeviceTensor receive) {
    if (send.type() != receive.type() || send.count() != receive.count()) {
      throw refusal(collective, "it sends " + send + " but receives " + receive);
    }
  }

  static void apart(Collective collective, DeviceTensor send, DeviceTensor receive) {
    if (send.overlaps(receive)) {
      throw refusal(collective, "the tensors to send and to receive overlap");
    }
  }

  static void apartAndOfOneType(Collective collective, DeviceTensor send, DeviceTensor receive) {
    apart(collective, send, receive);
    if (send.type() != receive.type()) {
      throw refusal(collective, "it sends " + send + " but receives " + receive);
    }
  }

  static IllegalArgumentException refusal(Collective collective, String reason) {
    return new IllegalArgumentException("Cannot " + collective + ": " + reason);
  }
}
