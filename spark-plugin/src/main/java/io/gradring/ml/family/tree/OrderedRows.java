package io.gradring.ml.family.tree;

import io.gradring.Communicator;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.RowNumbers;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.LongStream;

/**
 * A rank's rows in the order of the input. MLlib draws its random numbers along each partition, so
 * a row's draws follow from how many rows of the fit lie before it there, on any rank.
 */
final class OrderedRows {
  interface Visitor {
    void visit(HeapBlock block, int row) throws BadInputException;
  }

  /** So many rows of this rank, which follow {@code before} others in their partition. */
  record Stretch(int partition, long before, int rows) {}

  /** The rows of one of the input's blocks that a chunk has. Each fold has its own. */
  private record Piece(int chunk, int from, int to) {}

  private final PackedRows rows;
  private final int features;
  private final Map<Long, List<Piece>> blocks = new TreeMap<>();
  private final int[] piecesOfChunk;
  private final List<Stretch> stretches = new ArrayList<>();

  /** This is a collective call. */
  OrderedRows(Communicator communicator, PackedRows rows, int features) {
    this.rows = rows;
    this.features = features;
    this.piecesOfChunk = new int[rows.chunks()];
    for (int chunk = 0; chunk < rows.chunks(); chunk++) {
      findPieces(chunk);
    }
    LongStream.Builder sizes = LongStream.builder();
    blocks.forEach(
        (block, pieces) ->
            sizes.add(block).add(pieces.stream().mapToInt(piece -> piece.to - piece.from).sum()));
    Map<Long, Long> all = new TreeMap<>();
    for (long[] ofRank : communicator.allGatherObject(sizes.build().toArray())) {
      for (int at = 0; at < ofRank.length; at += 2) {
        all.put(ofRank[at], ofRank[at + 1]);
      }
    }
    Map<Integer, Long> seen = new HashMap<>();
    all.forEach(
        (block, count) -> {
          int partition = RowNumbers.partitionOf(block);
          long before = seen.merge(partition, count, Long::sum) - count;
          if (blocks.containsKey(block)) {
            stretches.add(new Stretch(partition, before, count.intValue()));
          }
        });
  }

  List<Stretch> stretches() {
    return stretches;
  }

  void forEach(Visitor visitor) throws BadInputException {
    Map<Integer, HeapBlock> open = new HashMap<>();
    int[] unread = piecesOfChunk.clone();
    for (List<Piece> pieces : blocks.values()) {
      HeapBlock[] copies = new HeapBlock[pieces.size()];
      for (int i = 0; i < copies.length; i++) {
        int chunk = pieces.get(i).chunk;
        copies[i] = open.computeIfAbsent(chunk, index -> rows.chunk(index).toHeap(features));
        if (--unread[chunk] == 0) {
          open.remove(chunk);
        }
      }
      merge(pieces, copies, visitor);
    }
  }

  private static void merge(List<Piece> pieces, HeapBlock[] copies, Visitor visitor)
      throws BadInputException {
    int[] next = pieces.stream().mapToInt(Piece::from).toArray();
    int[] ends = pieces.stream().mapToInt(Piece::to).toArray();
    while (true) {
      int first = -1;
      double least = Double.POSITIVE_INFINITY;
      for (int i = 0; i < next.length; i++) {
        if (next[i] < ends[i] && copies[i].offsets()[next[i]] < least) {
          least = copies[i].offsets()[next[i]];
          first = i;
        }
      }
      if (first < 0) {
        return;
      }
      visitor.visit(copies[first], next[first]++);
    }
  }

  private void findPieces(int chunk) {
    double[] numbers = Tensors.toDoubles(rows.chunk(chunk).offsets());
    for (int from = 0, to = 0; from < numbers.length; from = to) {
      long block = RowNumbers.blockOf(numbers[from]);
      while (to < numbers.length && RowNumbers.blockOf(numbers[to]) == block) {
        to++;
      }
      blocks.computeIfAbsent(block, first -> new ArrayList<>()).add(new Piece(chunk, from, to));
      piecesOfChunk[chunk]++;
    }
  }
}
