package io.gradring.testing.spark;

import io.gradring.comm.InternalCommunicator;
import io.gradring.spark.Gradring;
import io.gradring.testing.ranks.Ranks;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;

/** Ranks as the tasks of a real run. */
public record SparkRanks(SparkSession spark, Map<String, String> settings) implements Ranks {
  public SparkRanks(SparkSession spark) {
    this(spark, Map.of());
  }

  @Override
  public <R> List<R> run(int size, Job<R> job) {
    Gradring<Object> run = Gradring.on(spark).workers(size);
    settings.forEach(run::set);
    return run.run((communicator, none) -> job.run((InternalCommunicator) communicator));
  }
}
