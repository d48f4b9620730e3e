package io.gradring.backend.host.loops;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.memory.Elements;

/**
 * The arithmetic of a reduction that takes several folds: from the ranks' inputs, through partial
 * results, to the result. The partial results of a half type are float32, so it rounds only once.
 * An average scales floats in the first fold, and divides integers in the last.
 */
public final class Reduction {
  private final Fold fold;
  private DataType type = DataType.UINT8;
  private Op op = Op.SUM;
  private int ranks = 1;

  public Reduction(Fold fold) {
    this.fold = fold;
  }

  public void begin(DataType elementType, Op operation, int rankCount) {
    type = elementType;
    op = operation;
    ranks = rankCount;
  }

  /** How many times as long as an input its partial result is. */
  public int widening() {
    return Elements.isHalf(type) ? 2 : 1;
  }

  /** How many times as long as an input the sources of a fold are. */
  public int widening(boolean ofInputs) {
    return ofInputs ? 1 : widening();
  }

  public boolean scalesInputs() {
    return op == Op.AVERAGE && !Elements.isInteger(type);
  }

  public boolean dividesResult() {
    return op == Op.AVERAGE && Elements.isInteger(type);
  }

  /** Sets up a fold of inputs or of partial results, into the result or into a partial one. */
  public Fold fold(boolean ofInputs, boolean toResult) {
    DataType partial = Elements.isHalf(type) ? DataType.FLOAT32 : type;
    boolean averages = (ofInputs && scalesInputs()) || (toResult && dividesResult());
    return fold.using(
        ofInputs ? type : partial,
        toResult ? type : partial,
        op == Op.AVERAGE && !averages ? Op.SUM : op,
        ranks);
  }
}
