import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.feature.StringIndexer;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.SparkSession;

/** Loads the classes that most commands and tests need, for a class archive. */
final class LoadClasses {
  public static void main(String[] arguments) throws Exception {
    try (SparkSession spark = start("local[2]")) {
      spark.range(20).selectExpr("rand(1)", "id % 2").write().csv("rows");
      var rows = spark.read().option("inferSchema", true).csv("rows").repartition(2).cache();
      PipelineStage[] stages = {
        new StringIndexer().setInputCol("_c1").setOutputCol("label"),
        new VectorAssembler().setInputCols(new String[] {"_c0"}).setOutputCol("features"),
        new LogisticRegression().setMaxIter(2)
      };
      new Pipeline().setStages(stages).fit(rows).save("model");
      PipelineModel.load("model").transform(rows).collectAsList();
    }
    try (SparkSession spark = start("local-cluster[1,1,1024]")) {
      spark.range(2).count();
    }
  }

  private static SparkSession start(String master) {
    return SparkSession.builder().master(master).config("spark.ui.port", 0).getOrCreate();
  }
}
