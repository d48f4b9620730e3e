package io.gradring.ml.family.tree;

import io.gradring.memory.DeviceTensor;
import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Bins rows, and stores them in chunks. */
final class Binner implements OrderedRows.Visitor {
  /** How large a chunk grows, and what it keeps. */
  record Form(boolean weighted, boolean signsLabels, int maxRows, long maxBytes) {}

  private static final int FIRST_ROWS = 1024;

  private final Bins bins;
  private final Form form;
  private final Pages pages;
  private final boolean trains;
  private final List<BinnedChunk> chunks = new ArrayList<>();

  /** A dense row of zeros. */
  private final byte[] zeros;

  private double[] labels = new double[FIRST_ROWS];
  private double[] weights = new double[FIRST_ROWS];
  private int[] starts = new int[FIRST_ROWS + 1];
  private byte[] bytes = new byte[0];
  private int rows;

  Binner(Bins bins, Form form, Pages pages, boolean trains) {
    this.bins = bins;
    this.form = form;
    this.pages = pages;
    this.trains = trains;
    zeros = new byte[bins.isSparse() ? 0 : bins.columns() * bins.entryBytes];
    for (int column = 0; !bins.isSparse() && column < bins.columns(); column++) {
      put(zeros, column, bins.zeroBins[column]);
    }
  }

  @Override
  public void visit(HeapBlock block, int row) throws BadInputException {
    int from = block.start(row);
    int to = block.start(row + 1);
    int first = starts[rows];
    makeRoom(first + (bins.isSparse() ? to - from : bins.columns()));
    int end = first;
    if (block.isSparse() && !bins.isSparse()) {
      System.arraycopy(zeros, 0, bytes, first * bins.entryBytes, zeros.length);
    }
    for (int entry = from; entry < to; entry++) {
      int column = bins.columnOf[block.isSparse() ? block.indices()[entry] : entry - from];
      if (column < 0) {
        continue;
      }
      int bin = bins.binOf(column, block.values()[entry]);
      if (!bins.isSparse()) {
        put(bytes, first + column, bin);
      } else if (bin != bins.zeroBins[column]) {
        put(bytes, end++, bins.firstBins[column] + bin - (bin > bins.zeroBins[column] ? 1 : 0));
      }
    }
    labels[rows] = form.signsLabels ? 2 * block.labels()[row] - 1 : block.labels()[row];
    weights[rows] = block.weights()[row];
    starts[++rows] = bins.isSparse() ? end : first + bins.columns();
    if (rows == form.maxRows || size() >= form.maxBytes) {
      store();
    }
  }

  List<BinnedChunk> finish() {
    if (rows > 0) {
      store();
    }
    return chunks;
  }

  private long size() {
    return BinnedChunk.bytes(rows, starts[rows], bins.entryBytes, form.weighted);
  }

  /** Every supported processor is little-endian. */
  private void put(byte[] into, int entry, int bin) {
    if (bins.entryBytes == 1) {
      into[entry] = (byte) bin;
      return;
    }
    for (int i = 0; i < bins.entryBytes; i++) {
      into[entry * bins.entryBytes + i] = (byte) (bin >> (Byte.SIZE * i));
    }
  }

  private void makeRoom(int entries) {
    if (rows == labels.length) {
      labels = Arrays.copyOf(labels, 2 * rows);
      weights = Arrays.copyOf(weights, 2 * rows);
      starts = Arrays.copyOf(starts, 2 * rows + 1);
    }
    if (entries * bins.entryBytes > bytes.length) {
      bytes = Arrays.copyOf(bytes, 2 * entries * bins.entryBytes);
    }
  }

  private void store() {
    Pages.Page page = pages.add(size(), this::fill);
    chunks.add(new BinnedChunk(page, rows, bins.entryBytes, form.weighted, trains));
    rows = 0;
  }

  private void fill(DeviceTensor memory) {
    BinnedChunk.View view = BinnedChunk.view(memory, rows, bins.entryBytes, form.weighted);
    view.labels().copyFrom(Arrays.copyOf(labels, rows));
    if (view.weights() != null) {
      view.weights().copyFrom(Arrays.copyOf(weights, rows));
    }
    if (view.starts() != null) {
      view.starts().copyFrom(Arrays.copyOf(starts, rows + 1));
    }
    view.bins().writeBytes(0, Arrays.copyOf(bytes, starts[rows] * bins.entryBytes));
  }
}
