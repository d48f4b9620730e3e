package io.gradring.ml.family.glm;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import io.gradring.kernel.Kernels;
import io.gradring.ml.rows.ChunkProducts;
import io.gradring.ml.rows.DeviceChunk;
import io.gradring.ml.rows.input.BadInputException;

/** Gives each row of a chunk its response and its weight in the next least-squares problem. */
final class WorkingRows {
  /** How many labels are on the heap at once. */
  private static final int PIECE = 1 << 16;

  /** Valid for the work that is queued until the next call. */
  record Working(Tensor responses, Tensor weights) {}

  private final Kernels kernels;
  private final ChunkProducts products;
  private final GlmKind kind;
  private final double shift;
  private final Tensor ones;
  private final Tensor responses;
  private final Tensor weights;
  private final Tensor margins;
  private final Tensor means;
  private final Tensor slopes;

  /**
   * Takes Fisher's residuals in a step of Newton's. They can be large enough to drown the margins.
   */
  private final Tensor discarded;

  /** {@code shift} is taken from every response. */
  WorkingRows(InternalCommunicator communicator, GlmKind kind, double shift, int maxRows) {
    this.kernels = communicator.kernels();
    this.products = new ChunkProducts(communicator);
    this.kind = kind;
    this.shift = shift;
    this.ones = communicator.tensor(DataType.FLOAT64, maxRows);
    this.responses = communicator.tensor(DataType.FLOAT64, maxRows);
    this.weights = communicator.tensor(DataType.FLOAT64, maxRows);
    this.margins = communicator.tensor(DataType.FLOAT64, maxRows);
    this.means = communicator.tensor(DataType.FLOAT64, maxRows);
    this.slopes = communicator.tensor(DataType.FLOAT64, maxRows);
    this.discarded = communicator.tensor(DataType.FLOAT64, maxRows);
    kernels.fill(ones, 1);
  }

  /** Starts from the labels alone. It runs on the host, where a bad label can be named. */
  Working start(DeviceChunk chunk, String labelColumn) throws BadInputException {
    for (int first = 0; first < chunk.rows(); first += PIECE) {
      double[] values = new double[Math.min(PIECE, chunk.rows() - first)];
      double[] rowWeights = new double[values.length];
      chunk.labels().slice(first, values.length).copyTo(values);
      chunk.weights().slice(first, values.length).copyTo(rowWeights);
      for (int i = 0; i < values.length; i++) {
        values[i] = startMargin(values[i], rowWeights[i], labelColumn) - shift;
      }
      responses.slice(first, values.length).copyFrom(values);
    }
    Tensor z = responses.slice(0, chunk.rows());
    if (chunk.offsets().count() > 0) {
      kernels.combine(-1, chunk.offsets(), 1, z);
    }
    return new Working(z, chunk.weights());
  }

  /** The working rows of a model. Its deviance and expected weights are added to the sums. */
  Working at(
      DeviceChunk chunk,
      Tensor coefficients,
      double intercept,
      StepControl.Information information,
      CrossProducts sums) {
    boolean observed = information == StepControl.Information.OBSERVED;
    int rows = chunk.rows();
    Tensor one = ones.slice(0, rows);
    Tensor z = responses.slice(0, rows);
    Tensor w = weights.slice(0, rows);
    Tensor margin = margins.slice(0, rows);
    Tensor mean = means.slice(0, rows);
    Tensor slope = slopes.slice(0, rows);
    multiply(chunk, coefficients, z);
    kernels.addScaled(z, intercept, one, margin);
    kernels.combine(intercept - shift, one, 1, z);
    if (chunk.offsets().count() > 0) {
      kernels.combine(1, chunk.offsets(), 1, margin);
    }
    kind.means(kernels, margin, mean);
    LinkFunction link = kind.link();
    kernels.launch(
        new GlmKernels.LinkSlopes(rows, link.kind().code, link.power(), margin, mean, slope));
    Distribution family = kind.family();
    kernels.launch(
        new GlmKernels.Reweigh(
            rows,
            family.binomial() ? 1 : 0,
            family.power(),
            chunk.labels(),
            chunk.weights(),
            mean,
            slope,
            observed ? discarded.slice(0, rows) : z,
            w,
            sums.deviance()));
    if (observed) {
      kernels.addDot(one, w, sums.expectedWeight());
      kernels.launch(
          new GlmKernels.ObserveInformation(
              rows,
              family.binomial() ? 1 : 0,
              family.power(),
              link.kind().code,
              link.power(),
              chunk.labels(),
              margin,
              mean,
              slope,
              z,
              w));
    }
    return new Working(z, w);
  }

  private void multiply(DeviceChunk chunk, Tensor coefficients, Tensor product) {
    if (coefficients.count() == 0) {
      kernels.fill(product, 0);
    } else {
      products.multiply(chunk, 1, coefficients, product);
    }
  }

  private double startMargin(double label, double weight, String column) throws BadInputException {
    if (!kind.family().allows(label)) {
      throw bad(column, label, kind.family().rule() + ". Drop such rows, or set another family");
    }
    double margin = kind.startMargin(label, weight);
    if (!Double.isFinite(margin)) {
      throw bad(column, label, "The link has no value there. Drop such rows, or set another link");
    }
    return margin;
  }

  private static BadInputException bad(String column, double label, String remedy) {
    return new BadInputException("the column '" + column + "' holds " + label + ". " + remedy);
  }
}
