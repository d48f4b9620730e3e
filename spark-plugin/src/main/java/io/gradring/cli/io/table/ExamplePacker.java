package io.gradring.cli.io.table;

import io.gradring.ml.feature.RawRelation;
import io.gradring.ml.feature.column.RawBatch;
import io.gradring.ml.feature.column.RawBatchBuilder;
import io.gradring.ml.feature.column.RawLayout;
import io.gradring.ml.rows.input.VectorStruct;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.Lower;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/**
 * Checks a task's rows, and packs them as raw batches. The last element has their statistics.
 *
 * <p>A batch has a number for the label, then the features, and last a class's name as text.
 * Without a pipeline, the features are one vector.
 */
final class ExamplePacker implements Iterator<Object[]> {
  /** As the saved pipeline's SQL has it. */
  private final Expression lower = new Lower(new BoundReference(0, DataTypes.StringType, false));

  private final Table.Examples examples;
  private final Columns columns;
  private final Set<String> known;
  private final TableStatistics statistics;
  private final RawLayout layout;

  /** Where each value of a row goes among the layout's columns. */
  private final int[] fields;

  private boolean stopped;
  private boolean ended;

  ExamplePacker(Table.Examples examples, Columns columns, Set<String> known) {
    this.examples = examples;
    this.columns = columns;
    this.known = known;
    this.statistics = new TableStatistics(columns);
    this.layout = RawRelation.layoutOf(schema(columns));
    this.fields = IntStream.range(0, layout.slots()).map(layout.inOrder()::indexOf).toArray();
  }

  static StructType schema(Columns columns) {
    return Feature.addAll(
            new StructType().add(Columns.LABEL, "double"),
            columns.request().encodes() ? columns.features() : List.of(Feature.vector(0)))
        .add(Columns.CLASS, "string");
  }

  @Override
  public boolean hasNext() {
    return !ended;
  }

  @Override
  public Object[] next() {
    RawBatch batch = readBatch();
    ended = batch == null;
    if (batch == null) {
      return new Object[] {statistics};
    }
    String[][] texts = batch.texts();
    for (int column = 0; column < texts.length - 1; column++) {
      String[] categories = texts[column];
      Arrays.setAll(categories, code -> lowerCase(categories[code]));
      // Training ends at once past the limit, and the sum of the statistics says why.
      stopped |=
          columns.request().trained().isEmpty()
              && !statistics.addCategories(
                  layout.texts().get(column) - 1, Arrays.asList(categories));
    }
    return batch.toArrays();
  }

  /** Null if no rows are left, or after a problem. */
  private @Nullable RawBatch readBatch() {
    RawBatchBuilder batch = new RawBatchBuilder(layout, 1);
    long before = statistics.rows();
    try {
      while (!stopped && !batch.isFull()) {
        Example example = examples.next();
        if (example == null) {
          stopped = true;
        } else {
          statistics.add(example, columns, known);
          if (!example.dropped()) {
            batch.add(toRow(example), 0);
          }
        }
      }
    } catch (IOException e) {
      statistics.problem = String.valueOf(e.getMessage());
      return null;
    }
    return statistics.rows() == before ? null : batch.build();
  }

  private InternalRow toRow(Example example) {
    boolean numeric = columns.request().target() == ColumnRequest.Target.NUMBER;
    @Nullable Object[] values =
        columns.request().encodes() ? example.features() : new Object[] {join(example.features())};
    @Nullable Object[] row = new Object[fields.length];
    row[fields[0]] = numeric ? ValueParser.plain(example.label()) : 0.0;
    for (int i = 0; i < values.length; i++) {
      Object value = values[i];
      if (value instanceof Vector vector) {
        value = VectorStruct.of(vector);
      } else if (columns.features().get(i).kind() == Feature.Kind.TEXT) {
        value = UTF8String.fromString(Objects.toString(value, Columns.MISSING));
      }
      row[fields[i + 1]] = value;
    }
    row[fields[fields.length - 1]] = UTF8String.fromString(numeric ? "" : example.label());
    return new GenericInternalRow(row);
  }

  private String lowerCase(String text) {
    if (StringUtils.isAsciiPrintable(text)) {
      // Spark 4 would load ICU, and analyse each text's words.
      return text.toLowerCase(Locale.ROOT);
    }
    return lower
        .eval(new GenericInternalRow(new Object[] {UTF8String.fromString(text)}))
        .toString();
  }

  /** One vector of all numbers and vectors. */
  private static Vector join(@Nullable Object[] values) {
    if (values.length == 1 && values[0] instanceof Vector only) {
      return only;
    }
    DoubleStream.Builder joined = DoubleStream.builder();
    for (Object value : values) {
      if (value instanceof Vector vector) {
        Arrays.stream(vector.toArray()).forEach(joined);
      } else {
        joined.add((Double) Objects.requireNonNull(value));
      }
    }
    return Vectors.dense(joined.build().toArray());
  }
}
