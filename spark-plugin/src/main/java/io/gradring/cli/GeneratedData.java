package io.gradring.cli;

import io.gradring.Communicator;
import io.gradring.ml.perceptron.Examples;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Overlapping clouds of points, one for each class, so that {@code train} runs with no files. */
record GeneratedData() implements TrainingData {
  private static final int TRAIN_ROWS = 20_000;
  private static final int TEST_ROWS = 4_000;
  private static final double CENTRE_SPREAD = 0.5;

  @Override
  public int columns() {
    return 64;
  }

  @Override
  public int classes() {
    return 10;
  }

  @Override
  public String fingerprint() {
    return "generated";
  }

  @Override
  public Examples load(Communicator communicator, Split split) {
    SplittableRandom placing = new SplittableRandom(-1);
    double[] centres = new double[classes() * columns()];
    Arrays.setAll(centres, i -> CENTRE_SPREAD * placing.nextGaussian());
    Share share = Share.of(communicator, split == Split.TRAIN ? TRAIN_ROWS : TEST_ROWS);
    float[] features = new float[share.rows() * columns()];
    float[] labels = new float[share.rows()];
    for (int row = 0; row < share.rows(); row++) {
      SplittableRandom random =
          new SplittableRandom((split == Split.TRAIN ? 0L : TRAIN_ROWS) + share.first() + row);
      int label = random.nextInt(classes());
      labels[row] = label;
      for (int column = 0; column < columns(); column++) {
        features[row * columns() + column] =
            (float) (centres[label * columns() + column] + random.nextGaussian());
      }
    }
    Examples examples = Examples.allocate(communicator, share.rows(), columns());
    examples.features().copyFrom(features);
    examples.labels().copyFrom(labels);
    return examples;
  }
}
