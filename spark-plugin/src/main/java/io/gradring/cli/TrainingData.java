package io.gradring.cli;

import io.gradring.Communicator;
import io.gradring.ml.perceptron.Examples;
import java.io.IOException;
import java.io.Serializable;

/** A data set of which each rank loads its own share. */
interface TrainingData extends Serializable {
  enum Split {
    TRAIN,
    TEST
  }

  /** The rows that one of several ranks takes, in order. */
  record Share(int first, int rows) {
    static Share of(Communicator communicator, long allRows) {
      int first = (int) (allRows * communicator.rank() / communicator.size());
      return new Share(
          first, (int) (allRows * (communicator.rank() + 1) / communicator.size()) - first);
    }
  }

  int columns();

  int classes();

  /** Tells this data from other data, wherever its files lie. */
  String fingerprint();

  Examples load(Communicator communicator, Split split) throws IOException;
}
