package io.gradring.ml.family.tree;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.MemoryLimits;
import io.gradring.ml.rows.DataSummary;
import io.gradring.ml.rows.PackedRows;
import io.gradring.ml.rows.Pages;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitContext;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Owns a rank's binned rows, which are in the order of the input. */
final class BinnedRows implements Closeable {
  /** Rows stay sparse where they hold less than one in so many of the columns. */
  private static final int SPARSE_BELOW = 8;

  /** A forest's node reads few columns, which a dense row gives with no search. */
  private static final int FOREST_SPARSE_BELOW = 32;

  /** A chunk is read for each tree in turn, while that tree's histograms stay in the cache. */
  private static final long MIN_CHUNK_BYTES = 8 << 20;

  private static final long MAX_CHUNK_BYTES = 256 << 20;

  /** A chunk and its rows' draws take at most so small a part of the heap. */
  private static final int HEAP_PARTS = 32;

  final BinSettings settings;
  final Bins bins;
  final List<OrderedRows.Stretch> stretches;

  /** Those that train come first. */
  final List<BinnedChunk> chunks = new ArrayList<>();

  /** Of all ranks' training rows. */
  final double weight;

  final double labelCentre;
  final Tensor firstBins;
  final Tensor zeroBins;

  private final Pages pages;

  /**
   * This is a collective call.
   *
   * @param signsLabels whether the labels 0 and 1 become -1 and 1
   * @param trees the most that will grow at once
   */
  BinnedRows(
      FitContext context, Pages.Room room, BinSettings settings, boolean signsLabels, int trees)
      throws BadInputException, IOException {
    InternalCommunicator communicator = context.communicator();
    DataSummary summary = context.summary();
    int[] arities = settings.arities(summary.columns(), summary.rows());
    OrderedRows ordered = new OrderedRows(communicator, context.rows(), summary.columns());
    RowSample sample = new RowSample(communicator, ordered, summary, settings);
    int most = settings.binsFor(summary.rows());
    double fraction = settings.sampleFraction(summary.rows());
    double[][] thresholds = new Thresholds(communicator, sample, arities, most, fraction).find();
    sample.rows.clear();

    this.settings = settings;
    long[] entries = {context.rows().entries()};
    communicator.allReduce(entries, Op.SUM);
    int sparseBelow = trees > 1 ? FOREST_SPARSE_BELOW : SPARSE_BELOW;
    double denseColumns = (double) sparseBelow * entries[0] / summary.rows();
    bins = new Bins(settings.column(), arities, thresholds, most, denseColumns);
    stretches = ordered.stretches();
    weight = sample.weight();
    labelCentre = signsLabels ? 0 : sample.labelCentre();
    firstBins = upload(communicator, bins.firstBins);
    zeroBins = upload(communicator, bins.zeroBins);
    pages = room.newKind();
    try {
      Binner.Form form = form(communicator.memoryLimits(), room, signsLabels, trees);
      bin(communicator, ordered, new Binner(bins, form, pages, true));
      if (context.validation().isPresent()) {
        PackedRows rows = context.validation().get().rows();
        bin(
            communicator,
            new OrderedRows(communicator, rows, summary.columns()),
            new Binner(bins, form, pages, false));
      }
    } catch (BadInputException | RuntimeException e) {
      pages.close();
      throw e;
    }
  }

  @Override
  public void close() throws IOException {
    try (pages) {
      firstBins.close();
      zeroBins.close();
    }
  }

  private Binner.Form form(MemoryLimits limits, Pages.Room room, boolean signsLabels, int trees) {
    long ofHeap = limits.heapBytes() / HEAP_PARTS;
    long wanted = Math.max(MIN_CHUNK_BYTES, Math.min(limits.residentBatchBytes(), MAX_CHUNK_BYTES));
    return new Binner.Form(
        settings.weighted(),
        signsLabels,
        (int) Math.max(1, Math.min(ofHeap, MAX_CHUNK_BYTES) / trees),
        Math.min(wanted, Math.min(ofHeap, room.maxPageBytes())));
  }

  private void bin(Communicator communicator, OrderedRows rows, Binner binner)
      throws BadInputException {
    String problem = "";
    try {
      rows.forEach(binner);
      chunks.addAll(binner.finish());
    } catch (BadInputException bad) {
      problem = String.valueOf(bad.getMessage());
    }
    BadInputException.agree(communicator, problem);
  }

  private static Tensor upload(InternalCommunicator communicator, int[] values) {
    Tensor tensor = communicator.privateTensor(DataType.INT32, values.length);
    tensor.copyFrom(values);
    return tensor;
  }
}
