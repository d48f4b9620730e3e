package io.gradring.cli.train;

import java.util.Locale;

/** The values of {@code --model}. */
enum ModelKind {
  MLP,
  LOGISTIC,
  LINEAR,
  SVC;

  boolean classifies() {
    return this != LINEAR;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
