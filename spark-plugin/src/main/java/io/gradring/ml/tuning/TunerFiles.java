package io.gradring.ml.tuning;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;

/**
 * Saves a tuner twice: as MLlib's with MLlib's estimators, which plain Spark loads, and in a folder
 * inside that with the estimators as they are.
 */
public final class TunerFiles {
  private static final String OWN = "gradring";

  private TunerFiles() {}

  public static MLWriter writer(MLWritable portable, MLWritable exact) {
    // Spark checks here that every stage can be saved, before anything is overwritten.
    MLWriter outer = portable.write();
    MLWriter inner = exact.write();
    return new MLWriter() {
      @Override
      public void saveImpl(String path) {
        try {
          outer.session(sparkSession()).save(path);
          inner.session(sparkSession()).save(new Path(path, OWN).toString());
        } catch (IOException e) {
          throw new UncheckedIOException("Cannot save a tuner in " + path, e);
        }
      }
    };
  }

  /** Also reads what MLlib's own tuner saved. */
  public static <T> MLReader<T> reader(MLReader<T> mllib) {
    return new MLReader<>() {
      @Override
      public T load(String path) {
        Path own = new Path(path, OWN);
        try {
          boolean exact =
              own.getFileSystem(sparkSession().sessionState().newHadoopConf()).exists(own);
          return mllib.session(sparkSession()).load(exact ? own.toString() : path);
        } catch (IOException e) {
          throw new UncheckedIOException("Cannot load a tuner from " + path, e);
        }
      }
    };
  }
}
