package io.gradring.plugin;

import io.gradring.ml.BinaryClassificationEvaluator;
import io.gradring.ml.standin.StandIn;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.sql.connect.plugin.MLBackendPlugin;

/**
 * For {@code spark.connect.ml.backend.classes}, on Spark 4. Gradring then trains the estimators of
 * Spark Connect clients that know only MLlib. What it cannot fit goes to MLlib, and what they save
 * loads in plain Spark.
 */
public final class GradringMlBackend implements MLBackendPlugin {
  /** Each stand-in's class, by the name of MLlib's. */
  private static final Map<String, String> STAND_INS =
      Stream.<Class<?>>concat(
              ServiceLoader.load(Estimator.class, GradringMlBackend.class.getClassLoader()).stream()
                  .map(ServiceLoader.Provider::type)
                  .filter(StandIn.class::isAssignableFrom),
              Stream.of(BinaryClassificationEvaluator.class))
          .collect(Collectors.toMap(type -> type.getSuperclass().getName(), Class::getName));

  @Override
  public Optional<String> transform(String mlName) {
    return Optional.ofNullable(STAND_INS.get(mlName));
  }
}
