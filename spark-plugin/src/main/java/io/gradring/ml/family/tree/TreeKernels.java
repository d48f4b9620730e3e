package io.gradring.ml.family.tree;

import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;
import static io.gradring.DataType.UINT8;
import static io.gradring.kernel.HostElements.add;
import static io.gradring.kernel.HostElements.get;
import static io.gradring.kernel.HostElements.getInteger;
import static io.gradring.kernel.HostElements.set;
import static io.gradring.kernel.HostElements.setInteger;

import io.gradring.Tensor;
import io.gradring.kernel.Kernel;
import io.gradring.kernel.Operand;
import org.jspecify.annotations.Nullable;

/**
 * The kernels in tree_kernels.h. Binned rows are those of a {@link BinnedChunk}. A member of a
 * tree's sample is a long: its row in the high half, then its node, and in the low five bits how
 * often the sample has the row. Members may come in any order.
 */
final class TreeKernels {
  static final int COUNT_BITS = 5;

  private TreeKernels() {}

  static long inRoot(long row, long count) {
    return row << Integer.SIZE | count;
  }

  private static long rowOf(long member) {
    return member >> Integer.SIZE;
  }

  private static long nodeOf(long member) {
    return (int) member >> COUNT_BITS;
  }

  /** The arguments that describe binned rows. */
  private interface OnBinnedRows extends Kernel {
    long columns();

    long binBytes();

    @Nullable Tensor starts();

    Tensor bins();

    Tensor firstBins();

    Tensor zeroBins();

    /** -1 where a sparse row has no entry. */
    default long storedBin(long row, long column) {
      Tensor starts = starts();
      if (starts == null) {
        long at = (row * columns() + column) * binBytes();
        return getInteger(bins(), at) + (binBytes() == 1 ? 0 : getInteger(bins(), at + 1) << 8);
      }
      long first = getInteger(firstBins(), column);
      for (long at = getInteger(starts, row); at < getInteger(starts, row + 1); at++) {
        long entry = getInteger(bins(), at, INT32);
        if (entry >= first && entry < getInteger(firstBins(), column + 1)) {
          return entry - first;
        }
      }
      return -1;
    }
  }

  /**
   * Sends each member down to a node that is not split. The host also groups them by node, for
   * which the histograms are quicker. A node's rule is a column, a limit and its left child, or
   * itself. A row goes right if its bin is above the limit. A negative limit is the complement of
   * an index in the sets, where each category that goes right has a bit.
   */
  record RouteRows(
      long count,
      long rows,
      long columns,
      long binBytes,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = UINT8) Tensor bins,
      @Operand(count = "columns + 1", type = INT32) Tensor firstBins,
      @Operand(count = "columns", type = INT32) Tensor zeroBins,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor rules,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor sets,
      @Operand(count = "count", type = INT64) Tensor members)
      implements OnBinnedRows {
    @Override
    public void runInJava(long item) {
      long member = getInteger(members, item);
      long node = nodeOf(member);
      while (getInteger(rules, 3 * node + 2) != node) {
        long column = getInteger(rules, 3 * node);
        long limit = getInteger(rules, 3 * node + 1);
        long stored = storedBin(rowOf(member), column);
        long zero = getInteger(zeroBins, column);
        long bin = stored < 0 ? zero : starts != null && stored >= zero ? stored + 1 : stored;
        boolean right =
            limit >= 0 ? bin > limit : (getInteger(sets, ~limit + bin / 32) >> (bin % 32) & 1) != 0;
        node = getInteger(rules, 3 * node + 2) + (right ? 1 : 0);
      }
      setInteger(members, item, INT64, member + ((node - nodeOf(member)) << COUNT_BITS));
    }
  }

  /**
   * Adds each row to its node's histogram. A node's slot is the place of that, or -1 if it gets
   * none, and the index of its {@link ColumnList} in the lists. The nodes' histograms lie in so
   * many {@code words} from {@code first} on. Only sparse rows, and nodes with no columns, add to
   * the bin of the whole node.
   */
  record AddHistograms(
      long count,
      long rows,
      long columns,
      long binBytes,
      @Nullable @Operand(count = "rows + 1", type = INT32) Tensor starts,
      @Operand(count = Operand.UNCHECKED, type = UINT8) Tensor bins,
      @Operand(count = "columns + 1", type = INT32) Tensor firstBins,
      @Operand(count = "columns", type = INT32) Tensor zeroBins,
      @Operand(count = "count", type = INT64) Tensor members,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor slots,
      @Operand(count = Operand.UNCHECKED, type = INT32) Tensor lists,
      @Operand(count = "rows", type = FLOAT64) Tensor targets,
      @Nullable @Operand(count = "rows", type = FLOAT64) Tensor weights,
      long classes,
      long stats,
      double weightScale,
      double sumScale,
      double squareScale,
      long first,
      long words,
      @Operand(count = Operand.UNCHECKED, type = INT64) Tensor histograms)
      implements OnBinnedRows {
    /** These two must equal the constants in tree_kernels.h. */
    private static final int WINDOW_WORDS = 4096;

    private static final int MAX_WINDOWS = 16;

    /** So many rows of each thread pay for clearing and adding a window. */
    private static final int ROWS_OF_THREAD = 4;

    @Override
    public long usefulBlocks(long items) {
      long windows = (words + WINDOW_WORDS - 1) / WINDOW_WORDS;
      return windows > MAX_WINDOWS
          ? OnBinnedRows.super.usefulBlocks(items)
          : windows * OnBinnedRows.super.usefulBlocks(items / ROWS_OF_THREAD + 1);
    }

    @Override
    public void runInJava(long item) {
      long member = getInteger(members, item);
      long node = nodeOf(member);
      long place = getInteger(slots, 2 * node);
      if (place < 0) {
        return;
      }
      long list = getInteger(slots, 2 * node + 1);
      long length = getInteger(lists, list);
      if (starts != null || length == 0) {
        addRow(member, place);
      }
      for (long at = list + ColumnList.HEADER; length-- > 0; at += 2) {
        long bin = storedBin(rowOf(member), getInteger(lists, at));
        if (bin >= 0) {
          addRow(member, place + (getInteger(lists, at + 1) + bin) * stats);
        }
      }
    }

    private void addRow(long member, long bin) {
      long row = rowOf(member);
      long times = member & RowDraws.MAX_COUNT;
      double weight = weights == null ? 1 : get(weights, row);
      double target = get(targets, row);
      if (classes > 0 && weights == null) {
        addWord(bin + (long) target, times);
        return;
      }
      addWord(bin + (classes > 0 ? (long) target : 0), times * nearest(weight * weightScale));
      addWord(bin + stats - 1, times);
      if (classes == 0) {
        addWord(bin + 1, times * nearest(weight * target * sumScale));
        addWord(bin + 2, times * nearest(weight * target * target * squareScale));
      }
    }

    private void addWord(long at, long value) {
      setInteger(histograms, at, INT64, getInteger(histograms, at) + value);
    }

    private static long nearest(double value) {
      return (long) (value + Math.copySign(0.5, value));
    }
  }

  /** Each three places are of a parent's histogram, a child's, and the other's, which this sets. */
  record SubtractHistograms(
      long rows,
      long columns,
      @Operand(count = "3 * rows", type = INT32) Tensor places,
      @Operand(count = Operand.UNCHECKED, type = INT64) Tensor parents,
      @Operand(count = Operand.UNCHECKED, type = INT64) Tensor histograms)
      implements Kernel.OverMatrix {
    @Override
    public long rowLength() {
      return columns;
    }

    @Override
    public void runInJava(long row) {
      for (long word = 0; word < columns; word++) {
        long parent = getInteger(parents, getInteger(places, 3 * row) + word);
        long built = getInteger(histograms, getInteger(places, 3 * row + 1) + word);
        setInteger(histograms, getInteger(places, 3 * row + 2) + word, INT64, parent - built);
      }
    }
  }

  /**
   * Adds the value of each row's node to its prediction, and puts all rows back in the root, in
   * their order.
   */
  record AddLeaves(
      long rows,
      @Operand(count = Operand.UNCHECKED, type = FLOAT64) Tensor values,
      long count,
      @Operand(count = "rows", type = INT64) Tensor members,
      @Operand(count = "rows", type = FLOAT64) Tensor predictions)
      implements Kernel {
    @Override
    public void runInJava(long item) {
      long member = getInteger(members, item);
      add(predictions, rowOf(member), get(values, nodeOf(member)));
      setInteger(members, item, INT64, inRoot(item, count));
    }
  }

  /**
   * Sets what the next tree is fitted to, under a {@link TreeLoss}. It adds the weighted squares of
   * that, and the weighted loss, to the totals. Labels have no {@code predictions}.
   */
  record SetTargets(
      long rows,
      long loss,
      double centre,
      @Operand(count = "rows", type = FLOAT64) Tensor labels,
      @Nullable @Operand(count = "rows", type = FLOAT64) Tensor weights,
      @Nullable @Operand(count = "rows", type = FLOAT64) Tensor predictions,
      @Operand(count = "rows", type = FLOAT64) Tensor targets,
      @Operand(count = "2", type = FLOAT64) Tensor totals)
      implements Kernel {
    @Override
    public void runInJava(long row) {
      double label = get(labels, row);
      double prediction = predictions == null ? centre : get(predictions, row);
      double residual = label - prediction;
      double target = loss == TreeLoss.LABEL.code ? residual : 2 * residual;
      double error = residual * residual;
      if (loss == TreeLoss.ABSOLUTE.code) {
        target = residual < 0 ? -1 : 1;
        error = Math.abs(residual);
      } else if (loss == TreeLoss.LOGISTIC.code) {
        double margin = 2 * label * prediction;
        target = 4 * label / (1 + Math.exp(margin));
        error = 2 * (Math.log1p(Math.exp(-Math.abs(margin))) - Math.min(margin, 0));
      }
      double weight = weights == null ? 1 : get(weights, row);
      set(targets, row, target);
      add(totals, 0, weight * target * target);
      add(totals, 1, weight * error);
    }
  }
}
