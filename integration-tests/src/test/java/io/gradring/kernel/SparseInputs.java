package io.gradring.kernel;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.sparse.SparseArrays;
import io.gradring.ml.rows.sparse.SparseRows;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Seeded sparse matrices. */
final class SparseInputs {
  private SparseInputs() {}

  static SparseArrays random(int rows, int columns, IntUnaryOperator lengths, Random random) {
    int[] starts = new int[rows + 1];
    IntStream.Builder indices = IntStream.builder();
    for (int row = 0; row < rows; row++) {
      int length = lengths.applyAsInt(row);
      random.ints(0, columns).distinct().limit(length).sorted().forEach(indices);
      starts[row + 1] = starts[row] + length;
    }
    double[] values = random.doubles(starts[rows], -0.5, 0.5).toArray();
    return new SparseArrays(columns, starts, indices.build().toArray(), values);
  }

  static SparseRows on(InternalCommunicator comm, DataType type, SparseArrays arrays) {
    SparseRows.Layout layout = arrays.layout(comm.kernels().needsTiles());
    SparseRows rows =
        layout.view(
            arrays.columns(),
            comm.tensor(type, layout.reals()),
            comm.tensor(DataType.INT32, layout.integers()));
    arrays.copyTo(rows);
    return rows;
  }
}
