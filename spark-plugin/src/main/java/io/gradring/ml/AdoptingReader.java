package io.gradring.ml;

import java.util.function.UnaryOperator;
import org.apache.spark.ml.util.MLReader;

/** Loads one of MLlib's objects, and gives Gradring's subclass of it. */
final class AdoptingReader {
  private AdoptingReader() {}

  static <T> MLReader<T> of(MLReader<T> mllib, UnaryOperator<T> adopt) {
    return new MLReader<>() {
      @Override
      public T load(String path) {
        return adopt.apply(mllib.session(sparkSession()).load(path));
      }
    };
  }
}
