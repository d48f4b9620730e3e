package io.gradring.cli.train;

import io.gradring.cli.io.table.ColumnRequest.Target;
import java.util.Locale;
import java.util.Set;

/** The values of {@code --model}, and the flags that each takes beside the perceptron's. */
enum ModelKind {
  MLP(Target.CLASS, ""),
  LOGISTIC(Target.CLASS, "--penalty --l1-ratio --iterations --tolerance --no-intercept"),
  LINEAR(Target.NUMBER, "--penalty --l1-ratio --iterations --tolerance --no-intercept"),
  SVC(Target.CLASS, "--penalty --iterations --tolerance --no-intercept"),
  GLM(
      Target.NUMBER,
      "--penalty --iterations --tolerance --no-intercept --family --link --variance-power"),
  TREE(Target.CLASS, "--regression --depth --bins --seed"),
  FOREST(Target.CLASS, "--regression --depth --bins --seed --trees --subsample"),
  BOOSTING(Target.CLASS, "--regression --depth --bins --seed --trees --subsample --shrinkage"),
  KMEANS(Target.NONE, "--k --iterations --tolerance --seed"),
  PCA(Target.NONE, "--k");

  final Target target;
  private final String flags;

  ModelKind(Target target, String flags) {
    this.target = target;
    this.flags = flags;
  }

  boolean growsTrees() {
    return this == TREE || this == FOREST || this == BOOSTING;
  }

  /** What its progress counts. */
  String stepName() {
    return switch (this) {
      case MLP -> "epoch";
      case TREE, FOREST -> "level";
      case BOOSTING -> "round";
      default -> "iteration";
    };
  }

  Set<String> flags() {
    return Set.of(flags.split(" ", -1));
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
