package io.gradring.host;

import io.gradring.bridge.RawMemory;
import io.gradring.transport.Board;
import org.jspecify.annotations.Nullable;

/**
 * Collectives among ranks that share memory. Where every rank's data is in a shared tensor, each
 * reads the others' in place; otherwise it passes through the board in cache-sized pieces. Either
 * way a reduction folds all ranks' values at once, in rank order, so both give the same bits.
 */
final class LocalCollectives {
  /** Keeps each fold short: a plain Java loop holds up the garbage collector while it runs. */
  private static final long LONGEST_FOLD = 4 << 20;

  private final Board board;
  private final Fold fold;
  private final int rank;
  private final int size;
  private final long boardOnly;

  /** What a rank posts for each other rank in one step. */
  private final long cell;

  private final Shares even = new Shares();

  LocalCollectives(Board board, Workshop workshop) {
    this.board = board;
    this.fold = workshop.fold;
    this.rank = board.rank();
    this.size = board.size();
    this.boardOnly = Math.min(board.capacity(), workshop.tuning.boardOnly() / (size - 1));
    this.cell = board.capacity() / size / Shares.CACHE_LINE * (long) Shares.CACHE_LINE;
  }

  int rank() {
    return rank;
  }

  void allReduce(@Nullable Object array, long values, long bytes) {
    if (bytes <= boardOnly) {
      RawMemory.copy(array, values, null, board.draft(bytes), bytes);
      board.sync();
      for (int peer = 0; peer < size; peer++) {
        fold.source(board.posted(peer, bytes));
      }
      fold.target(array, values).run(bytes);
    } else if (board.shareTensors(array, values, bytes)) {
      allReduceInPlace(even.even(bytes, size));
    } else {
      allReduceThroughBoard(array, values, even.even(bytes, size));
    }
  }

  /** Reduces this rank's share of everyone's {@code whole} into {@code part}. */
  void reduceScatter(long whole, Shares shares, long part) {
    if (isInPlace(null, whole, shares.total())) {
      for (long done = 0; done < shares.bytes(rank); done += LONGEST_FOLD) {
        sourceTensors(shares.start(rank) + done);
        fold.target(part + done).run(shares.bytes(rank, done, LONGEST_FOLD));
      }
      board.sync();
      return;
    }
    for (long done = 0; done == 0 || done < shares.largest(); done += cell) {
      draftCells(null, whole, shares, done);
      board.sync();
      sourceCells(null, whole + shares.start(rank) + done);
      fold.target(part + done).run(shares.bytes(rank, done, cell));
    }
  }

  /** Fills {@code whole}, of which this rank holds its own share, with the others' shares. */
  void allGather(@Nullable Object array, long whole, Shares shares) {
    if (isInPlace(array, whole, shares.total())) {
      for (int distance = 1; distance < size; distance++) {
        int peer = (rank + distance) % size;
        RawMemory.copy(
            board.tensor(peer) + shares.start(peer),
            whole + shares.start(peer),
            shares.bytes(peer));
      }
      board.sync();
      return;
    }
    long window = Math.max(1, Math.min(board.capacity(), shares.largest()));
    for (long done = 0; done == 0 || done < shares.largest(); done += window) {
      RawMemory.copy(
          array,
          whole + shares.start(rank) + done,
          null,
          board.draft(window),
          shares.bytes(rank, done, window));
      board.sync();
      for (int peer = 0; peer < size; peer++) {
        if (peer != rank) {
          RawMemory.copy(
              null,
              board.posted(peer, window),
              array,
              whole + shares.start(peer) + done,
              shares.bytes(peer, done, window));
        }
      }
    }
  }

  void allToAll(long send, long receive, Shares parts) {
    long own = parts.start(rank);
    if (isInPlace(null, send, parts.total())) {
      for (int distance = 0; distance < size; distance++) {
        int peer = (rank + distance) % size;
        RawMemory.copy(board.tensor(peer) + own, receive + parts.start(peer), parts.largest());
      }
      board.sync();
      return;
    }
    for (long done = 0; done == 0 || done < parts.largest(); done += cell) {
      draftCells(null, send, parts, done);
      board.sync();
      for (int peer = 0; peer < size; peer++) {
        long from = peer == rank ? send + own + done : postedCell(peer, rank);
        RawMemory.copy(from, receive + parts.start(peer) + done, parts.bytes(rank, done, cell));
      }
    }
  }

  private boolean isInPlace(@Nullable Object array, long address, long bytes) {
    return bytes > boardOnly && board.shareTensors(array, address, bytes);
  }

  private void allReduceInPlace(Shares shares) {
    for (long done = 0; done < shares.bytes(rank); done += LONGEST_FOLD) {
      long offset = shares.start(rank) + done;
      sourceTensors(offset);
      for (int peer = 0; peer < size; peer++) {
        fold.target(board.tensor(peer) + offset);
      }
      fold.run(shares.bytes(rank, done, LONGEST_FOLD));
    }
    board.sync();
  }

  /** A rank's own cell is free, so each step also carries the result of the step before in it. */
  private void allReduceThroughBoard(@Nullable Object array, long values, Shares shares) {
    for (long done = 0; done < shares.largest() + cell; done += cell) {
      draftCells(array, values, shares, done);
      board.sync();
      for (int peer = 0; peer < size && done > 0; peer++) {
        if (peer != rank) {
          long result = values + shares.start(peer) + done - cell;
          RawMemory.copy(
              null, postedCell(peer, peer), array, result, shares.bytes(peer, done - cell, cell));
        }
      }
      long own = values + shares.start(rank) + done;
      sourceCells(array, own);
      fold.target(array, own).target(draftCell(rank)).run(shares.bytes(rank, done, cell));
    }
  }

  private void sourceTensors(long offset) {
    for (int peer = 0; peer < size; peer++) {
      fold.source(board.tensor(peer) + offset);
    }
  }

  private void sourceCells(@Nullable Object array, long own) {
    for (int peer = 0; peer < size; peer++) {
      fold.source(peer == rank ? array : null, peer == rank ? own : postedCell(peer, rank));
    }
  }

  /** Drafts, for each other rank, the next part of its share. */
  private void draftCells(@Nullable Object array, long whole, Shares shares, long done) {
    for (int peer = 0; peer < size; peer++) {
      if (peer != rank) {
        RawMemory.copy(
            array,
            whole + shares.start(peer) + done,
            null,
            draftCell(peer),
            shares.bytes(peer, done, cell));
      }
    }
  }

  private long draftCell(int addressee) {
    return board.draft(cell) + addressee * cell;
  }

  private long postedCell(int author, int addressee) {
    return board.posted(author, cell) + addressee * cell;
  }
}
