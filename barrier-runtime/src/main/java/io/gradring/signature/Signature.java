package io.gradring.signature;

import io.gradring.failure.RankFailure;

/** What ranks compare of a call. Its {@code toString} shows the call to the user. */
public interface Signature<S extends Signature<S>> {
  /** The call's number among those that it is compared with. */
  long sequence();

  boolean matches(S other);

  /** The failure that shows this call beside the one that world rank {@code peer} made. */
  default RankFailure mismatch(int peer, Signature<?> theirs) {
    return RankFailure.primary(
        "the ranks' calls differ: this rank is in "
            + this
            + ", but rank "
            + peer
            + " is in "
            + theirs
            + ". Every rank must make the same calls in the same order");
  }
}
