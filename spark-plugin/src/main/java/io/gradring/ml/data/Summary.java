package io.gradring.ml.data;

import io.gradring.Communicator;
import io.gradring.Op;
import java.util.Arrays;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** What all ranks' rows come to. Every rank has the same. */
public final class Summary {
  /** The most columns, or coefficients, of a model. */
  public static final int MOST_COEFFICIENTS = 1 << 28;

  private final Input input;
  private final boolean fingerprinting;
  private final Moments labelMoments = new Moments(1);
  private @Nullable Moments featureMoments;
  private int columns = -1;
  private long rows;
  private long fingerprint;
  private double weight;
  private double[] classWeights = new double[0];

  private Summary(Input input, boolean fingerprinting) {
    this.input = input;
    this.fingerprinting = fingerprinting;
  }

  /** Reads this rank's blocks into {@code rows}. This is a collective call. */
  public static Summary load(
      Communicator communicator,
      Iterator<Object[]> blocks,
      Input input,
      boolean fingerprinting,
      Rows rows)
      throws BadInput {
    Summary summary = new Summary(input, fingerprinting);
    BlockJoiner dense = new BlockJoiner(communicator, rows);
    BlockJoiner sparse = new BlockJoiner(communicator, rows);
    String problem = "";
    try {
      while (blocks.hasNext()) {
        Block block = Block.fromArrays(blocks.next());
        summary.add(block);
        (block.isSparse() ? sparse : dense).add(block, summary.classWeights.length);
      }
      dense.flush();
      sparse.flush();
    } catch (BadInput bad) {
      problem = String.valueOf(bad.getMessage());
    }
    BadInput.agree(communicator, problem);
    summary.merge(communicator);
    return summary;
  }

  public int columns() {
    return columns;
  }

  public long rows() {
    return rows;
  }

  public double weight() {
    return weight;
  }

  /** Up to the largest label that has any. */
  public double[] classWeights() {
    return classWeights.clone();
  }

  /** Tells these rows from others, in whatever order and on however many ranks. */
  public String fingerprint() {
    return rows + " rows with checksum " + Long.toHexString(fingerprint);
  }

  /** This is a collective call, for once. The perceptron's input has none. */
  public Moments.Columns takeFeatureMoments(Communicator communicator) {
    Moments moments = featureMoments == null ? new Moments(columns) : featureMoments;
    featureMoments = null;
    return moments.merge(communicator);
  }

  /** This is a collective call, for once. */
  public Moments.Columns takeLabelMoments(Communicator communicator) {
    return labelMoments.merge(communicator);
  }

  private void add(Block block) throws BadInput {
    if (columns >= 0 && columns != block.columns()) {
      throw BadInput.mixedSizes(input, columns, block.columns());
    }
    columns = block.columns();
    if (columns == 0 || columns > MOST_COEFFICIENTS) {
      throw new BadInput(
          "the column '%s' has vectors of size %d. It must be from 1 to %d"
              .formatted(input.features(), columns, MOST_COEFFICIENTS));
    }
    rows += block.rows();
    labelMoments.addDense(block.labels(), block.weights());
    for (int row = 0; row < block.rows(); row++) {
      weight += block.weights()[row];
      if (input.classes() > 0) {
        int label = (int) block.labels()[row];
        if (label >= classWeights.length) {
          classWeights = Arrays.copyOf(classWeights, label + 1);
        }
        classWeights[label] += block.weights()[row];
      }
      fingerprint += fingerprinting ? hash(block, row) : 0;
    }
    if (input.stack() == 0) {
      featureMoments = featureMoments == null ? new Moments(columns) : featureMoments;
      if (block.isSparse()) {
        featureMoments.addSparse(block);
      } else {
        featureMoments.addDense(block.values(), block.weights());
      }
    }
  }

  private void merge(Communicator communicator) throws BadInput {
    int[] most = {columns, columns < 0 ? Integer.MIN_VALUE : -columns, classWeights.length};
    communicator.allReduce(most, Op.MAX);
    if (most[0] < 0) {
      throw new BadInput("the column '" + input.features() + "' has no rows: the data is empty");
    } else if (most[0] != -most[1]) {
      throw BadInput.mixedSizes(input, -most[1], most[0]);
    }
    columns = most[0];
    long[] counts = {rows, fingerprint};
    communicator.allReduce(counts, Op.SUM);
    rows = counts[0];
    fingerprint = counts[1];
    double[] weights = Arrays.copyOf(classWeights, most[2] + 1);
    weights[most[2]] = weight;
    communicator.allReduce(weights, Op.SUM);
    classWeights = Arrays.copyOf(weights, most[2]);
    weight = weights[most[2]];
    if (weight == 0 || Double.isInfinite(weight)) {
      throw new BadInput(
          "the weights in the column '%s' add up to %s".formatted(input.weight(), weight));
    }
  }

  /** The same for a row's dense and sparse forms. */
  private static long hash(Block block, int row) {
    int first = block.isSparse() ? block.starts()[row] : row * block.columns();
    int end = block.isSparse() ? block.starts()[row + 1] : first + block.columns();
    long hash = stir(stir(0, block.labels()[row]), block.weights()[row]);
    for (int e = first; e < end; e++) {
      if (block.values()[e] != 0) {
        hash = stir(hash + (block.isSparse() ? block.indices()[e] : e - first), block.values()[e]);
      }
    }
    return hash;
  }

  private static long stir(long hash, double value) {
    long mixed = (hash ^ Double.doubleToLongBits(value)) * 0x9e3779b97f4a7c15L;
    return mixed ^ mixed >>> 29;
  }
}
