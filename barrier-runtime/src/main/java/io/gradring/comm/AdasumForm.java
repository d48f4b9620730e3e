package io.gradring.comm;

/** What Adasum combines. */
public enum AdasumForm {
  /** The ranks' values. */
  FLAT,
  /** The means of each host's values. */
  HIERARCHICAL
}
