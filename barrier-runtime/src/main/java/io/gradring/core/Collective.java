package io.gradring.core;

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

  private final String title;

  Collective(String title) {
    this.title = title;
  }

  @Override
  public String toString() {
    return title;
  }
}
