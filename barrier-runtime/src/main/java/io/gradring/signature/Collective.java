package io.gradring.signature;

import java.util.List;

/** What a call does. */
public enum Collective {
  ALL_REDUCE("allReduce"),
  BROADCAST("broadcast"),
  REDUCE("reduce"),
  ALL_GATHER("allGather"),
  REDUCE_SCATTER("reduceScatter"),
  ALL_TO_ALL("allToAll"),
  BARRIER("barrier"),
  BROADCAST_OBJECT("broadcastObject"),
  ALL_GATHER_OBJECT("allGatherObject"),
  SPLIT("split"),
  SEND("send"),
  RECEIVE("receive"),
  /** What the runtime calls for a worker that has returned. */
  FINISH("the return from the worker");

  private static final List<Collective> ALL = List.of(values());

  private final String title;

  Collective(String title) {
    this.title = title;
  }

  public static Collective ofCode(int code) {
    return ALL.get(code);
  }

  public static boolean isCode(int code) {
    return code < ALL.size();
  }

  /** The number that stands for it between the processes of a run, which all have the same jar. */
  @SuppressWarnings("EnumOrdinal")
  public int code() {
    return ordinal();
  }

  @Override
  public String toString() {
    return title;
  }
}
