package io.gradring.ml.perceptron;

import java.io.Serializable;
import java.util.List;

/**
 * What decides the trained model, beside the data.
 *
 * @param layers every width, from the input's to the number of classes
 * @param batchSize the examples in one step, over all workers
 * @param learningRate at the first step; it falls to zero along half a cosine
 */
public record Recipe(
    List<Integer> layers, int epochs, int batchSize, double learningRate, long seed)
    implements Serializable {
  public int[] widths() {
    return layers.stream().mapToInt(Integer::intValue).toArray();
  }
}
