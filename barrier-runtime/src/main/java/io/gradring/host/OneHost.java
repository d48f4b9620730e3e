package io.gradring.host;

import io.gradring.core.Call;
import io.gradring.transport.Board;
import org.jspecify.annotations.Nullable;

/** A group whose ranks all share memory. */
final class OneHost implements Algorithms {
  private final LocalCollectives local;
  private final Fold fold;
  private final int size;
  private final Shares shares = new Shares();

  OneHost(Board board, Workshop workshop) {
    this.local = new LocalCollectives(board, workshop);
    this.fold = workshop.fold;
    this.size = board.size();
  }

  @Override
  public void allReduce(Call call, @Nullable Object array, long values) {
    fold.using(call.type(), call.op(), size);
    local.allReduce(array, values, call.bytes());
  }

  @Override
  public void broadcast(Call call, @Nullable Object array, long values) {
    local.allGather(array, values, shares.allTo(call.root(), call.bytes()));
  }

  @Override
  public void reduce(Call call, long values) {
    fold.using(call.type(), call.op(), size);
    local.reduceScatter(values, shares.allTo(call.root(), call.bytes()), values);
  }

  @Override
  public void allGather(Call call, long whole) {
    local.allGather(null, whole, shares.exactly(call.bytes(), size));
  }

  @Override
  public void reduceScatter(Call call, long whole, long part) {
    fold.using(call.type(), call.op(), size);
    local.reduceScatter(whole, shares.exactly(call.bytes(), size), part);
  }

  @Override
  public void allToAll(Call call, long send, long receive) {
    local.allToAll(send, receive, shares.exactly(call.bytes(), size));
  }
}
