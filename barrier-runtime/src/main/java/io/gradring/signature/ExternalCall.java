package io.gradring.signature;

/**
 * The signature of a call that another library makes, as PyTorch's NCCL does. That has types and
 * shapes which a {@link CallSignature} lacks, so this one is text, with no tab or line break.
 *
 * @param series which calls it is numbered among, such as those of one group
 * @param compared what must be equal on all ranks. A send and its receive have only this in common
 */
public record ExternalCall(long series, long sequence, String compared, String description)
    implements Signature<ExternalCall> {

  @Override
  public boolean matches(ExternalCall other) {
    return sequence == other.sequence && compared.equals(other.compared);
  }

  @Override
  public String toString() {
    return description;
  }
}
