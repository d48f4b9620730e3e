package io.gradring;

import java.util.Map;
import java.util.TreeMap;

/**
 * How far a worker has come; see {@link Communicator#report}.
 *
 * @param steps how many there will be at most, or 0 if that is not known
 * @param loss NaN if there is none
 * @param examplesPerSecond over all ranks, or NaN
 * @param figures at most 16 further ones, by names of at most 64 characters
 */
public record Progress(
    long step, long steps, double loss, double examplesPerSecond, Map<String, Double> figures) {
  public Progress {
    if (figures.size() > 16 || figures.keySet().stream().anyMatch(name -> name.length() > 64)) {
      throw new IllegalArgumentException(
          "Cannot report more than 16 figures, or a name of more than 64 characters");
    }
    figures = new TreeMap<>(Map.copyOf(figures));
  }

  public Progress(long step, long steps, double loss) {
    this(step, steps, loss, Double.NaN, Map.of());
  }
}
