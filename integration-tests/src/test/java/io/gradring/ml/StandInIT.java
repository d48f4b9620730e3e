package io.gradring.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.gradring.testing.Logs;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

class StandInIT {
  @Test
  void aSeededKMeansFindsMllibsClustersInRowsThatHaveNone() throws IOException {
    try (SparkSession spark =
            Sessions.start(Sessions.local(3).set("spark.gradring.backend", "host"));
        Logs logs = new Logs()) {
      var data =
          new VectorAssembler()
              .setInputCols(new String[] {"a", "b", "c"})
              .setOutputCol("features")
              .transform(
                  spark.range(0, 400, 1, 3).selectExpr("rand(1) a", "rand(2) b", "rand(3) c"));
      int seed = 0;
      for (String start : new String[] {"k-means||", "random"}) {
        for (String distance : new String[] {"euclidean", "cosine"}) {
          var mllib =
              new org.apache.spark.ml.clustering.KMeans()
                  .setK(7)
                  .setMaxIter(5)
                  .setInitMode(start)
                  .setDistanceMeasure(distance)
                  .setSolver(seed % 3 == 0 ? "row" : "block")
                  .setSeed(++seed);
          KMeansModel expected = mllib.fit(data);
          KMeansModel found =
              mllib.copyValues(new io.gradring.ml.standin.KMeans(), ParamMap.empty()).fit(data);
          assertThat(found.summary().clusterSizes()).isEqualTo(expected.summary().clusterSizes());
          for (int j = 0; j < 7; j++) {
            assertThat(found.clusterCenters()[j].toArray())
                .containsExactly(expected.clusterCenters()[j].toArray(), within(1e-12));
          }
        }
      }
      assertThat(logs.lines()).noneMatch(line -> line.contains("MLlib fits"));
      var gaps = data.selectExpr("if(a < 0.1, null, features) AS features");
      assertThatThrownBy(() -> new io.gradring.ml.standin.KMeans().fit(gaps))
          .hasMessageContaining("Vectors MUST NOT be Null");
    }
  }
}
