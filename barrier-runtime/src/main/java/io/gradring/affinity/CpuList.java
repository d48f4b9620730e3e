package io.gradring.affinity;

import java.io.IOException;
import java.util.BitSet;
import java.util.StringJoiner;

/** Linux's way to write a set of CPUs or nodes, such as {@code 0-3,8}. */
final class CpuList {
  private CpuList() {}

  static BitSet parse(String text) throws IOException {
    BitSet members = new BitSet();
    for (String range : text.isBlank() ? new String[0] : text.strip().split(",", -1)) {
      String[] ends = range.split("-", 2);
      try {
        members.set(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1]) + 1);
      } catch (NumberFormatException | IndexOutOfBoundsException e) {
        throw new IOException("'" + text.strip() + "' is no list of numbers", e);
      }
    }
    return members;
  }

  static String format(BitSet members) {
    StringJoiner text = new StringJoiner(",");
    for (int first = members.nextSetBit(0); first >= 0; ) {
      int end = members.nextClearBit(first);
      text.add(end == first + 1 ? Integer.toString(first) : first + "-" + (end - 1));
      first = members.nextSetBit(end);
    }
    return text.toString();
  }
}
