package io.gradring.cli.io.table;

import io.gradring.ml.feature.RawRelation;
import io.gradring.ml.feature.column.RawBatch;
import io.gradring.spark.input.PartitionSizes;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.Spliterators;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.commons.lang3.function.Failable;
import org.apache.commons.lang3.mutable.MutableLong;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** A table whose rows have been checked, counted and kept, all in one scan. */
public final class TableScan {
  private final SparkSession spark;
  private final Table table;
  private final Table.Reading reading;
  private final JavaRDD<Object[]> kept;
  private final TableStatistics statistics;
  private final long[] rowsOfPartitions;

  private TableScan(
      SparkSession spark,
      Table table,
      Table.Reading reading,
      JavaRDD<Object[]> kept,
      List<TableStatistics> parts)
      throws IOException {
    this.spark = spark;
    this.table = table;
    this.reading = reading;
    this.kept = kept;
    this.statistics = TableStatistics.sum(parts, table.columns(), table.files());
    this.rowsOfPartitions = parts.stream().mapToLong(TableStatistics::rows).toArray();
  }

  /** {@code known} has the classes that a label may be, or nothing if it may be any. */
  public static TableScan of(
      SparkSession spark, Table table, Set<String> known, Table.Reading reading)
      throws IOException {
    Columns columns = table.columns();
    JavaRDD<Object[]> kept =
        table
            .read(spark, reading, examples -> new ExamplePacker(examples, columns, known))
            .persist(StorageLevel.MEMORY_AND_DISK());
    List<TableStatistics> parts =
        table
            .files()
            .reading(
                kept.filter(each -> each.length == 1).map(last -> (TableStatistics) last[0])
                    ::collect);
    if (reading != Table.Reading.WHOLE_FILES
        && !(table instanceof ColumnarTable)
        && parts.stream().anyMatch(part -> !part.problem.isEmpty())) {
      // This finds the error's line, or that a quoted field only went on in the next split.
      kept.unpersist(false);
      return of(spark, table, known, Table.Reading.WHOLE_FILES);
    }
    return new TableScan(spark, table, reading, kept, parts);
  }

  public Table table() {
    return table;
  }

  public TableStatistics statistics() {
    return statistics;
  }

  /** The table's features. A LIBSVM file's width is known only now. */
  public List<Feature> features() {
    return table.columns().features().stream()
        .map(
            feature ->
                feature.size() > 0
                    ? feature
                    : new Feature(feature.name(), feature.kind(), statistics.widest()))
        .toList();
  }

  /** What was read, so that the user can check it. */
  public String describe(long dropped) {
    int count = table.columns().features().size();
    long missing = IntStream.range(0, count).mapToLong(statistics::missing).sum();
    int width = features().stream().mapToInt(Feature::size).sum();
    return "Read %s rows of %s features, as %s"
            .formatted(statistics.rows(), width, table.describe())
        + (dropped == 0 ? "" : ". Incomplete rows left out: " + dropped)
        + (missing == 0 ? "" : ". Missing values to fill in: " + missing);
  }

  /**
   * The rows that were kept, with {@link Columns#LABEL} and the features. Their text is in lower
   * case, and {@link Columns#MISSING} where there was none.
   *
   * @param partitions 0 leaves the rows where they are
   * @param classes the label that each number stands for, if there are any
   */
  public Dataset<Row> frame(int partitions, List<String> classes) {
    Map<String, Integer> numbers =
        IntStream.range(0, classes.size()).boxed().collect(Collectors.toMap(classes::get, i -> i));
    int width = table instanceof LibsvmTable ? features().get(0).size() : 0;
    JavaRDD<Object[]> batches = kept.filter(each -> each.length > 1);
    StructType schema = ExamplePacker.schema(table.columns());
    return RawRelation.frame(
        spark,
        schema,
        (partitions == 0 ? batches : share(batches, partitions))
            .map(batch -> finish(RawBatch.fromArrays(batch), numbers, width)),
        statistics.values() * Double.BYTES);
  }

  /** Reads the rows again, in their order, with all their columns. */
  public <T> JavaRDD<T> reread(Function<Example, T> convert) throws IOException {
    return table.read(
        spark,
        reading == Table.Reading.ANY_ORDER ? Table.Reading.IN_ORDER : reading,
        examples ->
            Failable.stream(
                    Stream.generate(Failable.asSupplier(examples::next))
                        .takeWhile(Objects::nonNull))
                .filter(example -> !example.dropped())
                .map(example -> convert.call(example))
                .stream()
                .iterator());
  }

  /**
   * Rows go to partitions in turn, so that how they are split into files does not change the model.
   * Where their order does not matter, equal splits stay whole, which saves a shuffle.
   */
  private JavaRDD<Object[]> share(JavaRDD<Object[]> batches, int partitions) {
    if (reading == Table.Reading.ANY_ORDER) {
      var whole = new PartitionSizes(rowsOfPartitions, 0).concatenate(batches, partitions);
      if (whole.isPresent()) {
        return whole.get();
      }
    }
    long[] rows = rowsOfPartitions;
    return batches
        .mapPartitionsWithIndex(
            (index, part) -> deal(part, Arrays.stream(rows, 0, index).sum(), partitions), false)
        .mapToPair(numbered -> numbered)
        .repartitionAndSortWithinPartitions(new HashPartitioner(partitions))
        .values();
  }

  /** Each piece has the number of its first row, which so names its partition. */
  private static Iterator<Tuple2<Long, Object[]>> deal(
      Iterator<Object[]> batches, long first, int partitions) {
    MutableLong next = new MutableLong(first);
    return StreamSupport.stream(Spliterators.spliteratorUnknownSize(batches, 0), false)
        .map(RawBatch::fromArrays)
        .flatMap(
            batch -> {
              long start = next.getAndAdd(batch.rows());
              return IntStream.range(0, Math.min(partitions, batch.rows()))
                  .mapToObj(
                      row ->
                          new Tuple2<>(start + row, batch.everyNthRow(row, partitions).toArrays()));
            })
        .iterator();
  }

  /** Numbers the classes, and gives sparse vectors this width unless it is 0. */
  private static RawBatch finish(RawBatch batch, Map<String, Integer> classes, int width) {
    long[] numbers = batch.numbers().clone();
    int texts = batch.texts().length;
    String[] names = batch.texts()[texts - 1];
    for (int row = 0; !classes.isEmpty() && row < batch.rows(); row++) {
      int label = Objects.requireNonNull(classes.get(names[batch.codes()[(row + 1) * texts - 1]]));
      numbers[row * (numbers.length / batch.rows())] = Double.doubleToLongBits(label);
    }
    @Nullable Object[] vectors = batch.vectors().clone();
    for (int at = 0; width > 0 && at < vectors.length; at++) {
      if (vectors[at] instanceof int[] indicesAndSize) {
        int[] wide = indicesAndSize.clone();
        wide[wide.length - 1] = width;
        vectors[at] = wide;
      }
    }
    return new RawBatch(batch.groups(), numbers, batch.codes(), batch.texts(), vectors);
  }
}
