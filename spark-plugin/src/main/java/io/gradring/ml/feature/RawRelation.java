package io.gradring.ml.feature;

import io.gradring.ml.feature.column.RawBatch;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.TableScan;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** A table whose rows are raw batches already. A run takes those as they are. */
public final class RawRelation extends BaseRelation implements TableScan {
  private final SparkSession spark;
  private final StructType schema;
  private final RawLayout layout;
  private final JavaRDD<RawBatch> batches;
  private final long bytes;

  private RawRelation(
      SparkSession spark, StructType schema, JavaRDD<RawBatch> batches, long bytes) {
    this.spark = spark;
    this.schema = schema;
    this.layout = layoutOf(schema);
    this.batches = batches;
    this.bytes = bytes;
  }

  /** The batches have the {@link #layoutOf} the schema, and about so many bytes. */
  public static Dataset<Row> frame(
      SparkSession spark, StructType schema, JavaRDD<RawBatch> batches, long bytes) {
    return spark.baseRelationToDataFrame(new RawRelation(spark, schema, batches, bytes));
  }

  /** Each field is a double, a string or a vector, and its position is its slot. */
  public static RawLayout layoutOf(StructType schema) {
    return RawLayout.of(Arrays.stream(schema.fields()).map(StructField::dataType).toList());
  }

  /** Empty unless {@code selected} only chooses columns of such a table, for a wanted layout. */
  static Optional<JavaRDD<RawBatch>> batches(Dataset<Row> selected, RawLayout wanted) {
    if (!(selected.queryExecution().optimizedPlan() instanceof Project project
        && project.child() instanceof LogicalRelation leaf
        && leaf.relation() instanceof RawRelation table
        && wanted.groups().count() == 1)) {
      return Optional.empty();
    }
    List<ExprId> fields =
        ScalaLists.<Attribute>call(leaf, "output").stream().map(Attribute::exprId).toList();
    List<Integer> positions = new ArrayList<>();
    for (Expression named :
        ScalaLists.<Expression>call(project, "projectList").subList(0, wanted.width())) {
      if (!((named instanceof Alias alias ? alias.child() : named) instanceof Attribute field)) {
        return Optional.empty();
      }
      positions.add(fields.indexOf(field.exprId()));
    }
    int[] numbers = among(table.layout.numbers(), positions);
    int[] texts = among(table.layout.texts(), positions);
    int[] vectors = among(table.layout.vectors(), positions);
    return Optional.of(table.batches.map(batch -> batch.columns(numbers, texts, vectors)));
  }

  @Override
  public SQLContext sqlContext() {
    return spark.sqlContext();
  }

  @Override
  public StructType schema() {
    return schema;
  }

  @Override
  public long sizeInBytes() {
    return bytes;
  }

  @Override
  public boolean needConversion() {
    return false;
  }

  /** Since they need no conversion, Spark expects its internal rows here. */
  @Override
  @SuppressWarnings("unchecked")
  public RDD<Row> buildScan() {
    List<Integer> all = IntStream.range(0, schema.size()).boxed().toList();
    return (RDD<Row>) (RDD<?>) batches.mapPartitions(new StagedRows(layout, List.of(), all)).rdd();
  }

  private static int[] among(List<Integer> kind, List<Integer> positions) {
    return positions.stream().mapToInt(kind::indexOf).filter(column -> column >= 0).toArray();
  }
}
