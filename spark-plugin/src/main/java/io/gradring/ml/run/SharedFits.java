package io.gradring.ml.run;

import io.gradring.ml.run.task.FitResult;
import io.gradring.spark.conf.SparkLinkage;
import io.gradring.spark.slots.ScalaLists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Fits estimators to one data set, in as few runs as their parameters allow. */
public final class SharedFits {
  private static final Logger LOG = LoggerFactory.getLogger(SharedFits.class);

  private SharedFits() {}

  /** One estimator's {@code train}. */
  public static <T extends Model<T>> T train(Trainable<T> estimator, Dataset<?> data) {
    return SparkLinkage.call(
        "fit " + estimator.getClass().getSimpleName(), () -> prepare(estimator, data).runAlone());
  }

  /** An estimator's {@code fit} with many maps. Both Scalas' {@code Seq} fit this signature. */
  public static <T extends Model<T>> scala.collection.immutable.List<T> fit(
      Estimator<T> estimator, Dataset<?> data, scala.collection.Iterable<ParamMap> maps) {
    List<Estimator<T>> settings = ScalaLists.toJava(maps).stream().map(estimator::copy).toList();
    return ScalaLists.of(
        tryTogether(settings, data)
            .orElseGet(() -> settings.stream().map(setting -> setting.fit(data)).toList()));
  }

  /**
   * Empty if Gradring refuses. The heaps may still have room for one fit at a time, and otherwise
   * the fit that is at fault says why.
   */
  public static <T extends Model<T>> Optional<List<T>> tryTogether(
      List<? extends Estimator<T>> settings, Dataset<?> data) {
    try {
      return Optional.of(SparkLinkage.call("fit many settings", () -> together(settings, data)));
    } catch (RefusedFitException refused) {
      LOG.warn(
          "The settings are fitted one by one, since a shared run cannot: {}", refused.reason());
      return Optional.empty();
    }
  }

  public static <T extends Model<T>> PreparedFit<?, T> prepare(
      Trainable<T> estimator, Dataset<?> data) {
    Fit fit = new Fit(estimator, data);
    return new PreparedFit<>(fit, estimator.plan(fit));
  }

  @SuppressWarnings("unchecked") // An estimator trains the model that it returns.
  private static <T extends Model<T>> List<T> together(
      List<? extends Estimator<T>> settings, Dataset<?> data) {
    List<PreparedFit<?, T>> fits =
        settings.stream()
            .<PreparedFit<?, T>>map(setting -> prepare((Trainable<T>) setting, data))
            .toList();
    Map<Integer, T> models = new TreeMap<>();
    for (List<Integer> run : PreparedFit.runsOf(fits)) {
      List<FitResult<?>> results =
          fits.get(run.get(0))
              .run(
                  new FitEach(
                      run.stream().<TaskSpec<?>>map(index -> fits.get(index).spec()).toList()));
      for (int i = 0; i < run.size(); i++) {
        models.put(run.get(i), fits.get(run.get(i)).model(data, results.get(i)));
      }
    }
    return List.copyOf(models.values());
  }
}
