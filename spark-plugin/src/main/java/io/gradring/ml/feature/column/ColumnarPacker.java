package io.gradring.ml.feature.column;

import io.gradring.spark.slots.ScalaLists;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleToIntFunction;
import org.apache.commons.collections4.IteratorUtils;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.Function2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.execution.FileSourceScanExec;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Packs the columnar batches of a scan of Parquet or ORC files. Spark's way through rows would
 * first have the JVM compile a loop over all columns, which takes seconds.
 *
 * @param columns those of a {@link RawLayout}, bound to the scan's
 */
public record ColumnarPacker(RawLayout layout, List<Expression> columns)
    implements Function2<Integer, Iterator<ColumnarBatch>, Iterator<RawBatch>> {
  /** Columns become rows in tiles that stay in the first cache. */
  private static final int TILE_ROWS = 64;

  /** Empty unless the table only chooses and casts the columns of such a scan. */
  public static Optional<JavaRDD<RawBatch>> batches(Dataset<Row> selected, RawLayout layout) {
    if (!layout.vectors().isEmpty()
        || !(selected.queryExecution().sparkPlan() instanceof ProjectExec project)
        || !(project.child() instanceof FileSourceScanExec scan)
        || !scan.supportsColumnar()
        || !ScalaLists.call(scan, "subqueries").isEmpty()) {
      return Optional.empty();
    }
    Map<ExprId, Expression> fields = new HashMap<>();
    for (Attribute field : ScalaLists.<Attribute>call(scan, "output")) {
      fields.put(field.exprId(), new BoundReference(fields.size(), field.dataType(), true));
    }
    List<Expression> columns = new ArrayList<>();
    for (Expression named : ScalaLists.<Expression>call(project, "projectList")) {
      Expression column = named instanceof Alias alias ? alias.child() : named;
      if (column instanceof Attribute field) {
        columns.add(fields.get(field.exprId()));
      } else if (column instanceof Cast cast && cast.child() instanceof Attribute field) {
        columns.add(column.mapChildren(child -> fields.get(field.exprId())));
      } else if (column instanceof Literal) {
        columns.add(column);
      } else if (columns.size() <= layout.width()) {
        return Optional.empty();
      }
    }
    ColumnarPacker packer =
        new ColumnarPacker(layout, List.copyOf(columns.subList(0, layout.width() + 1)));
    return Optional.of(scan.executeColumnar().toJavaRDD().mapPartitionsWithIndex(packer, false));
  }

  @Override
  public Iterator<RawBatch> call(Integer partition, Iterator<ColumnarBatch> batches) {
    DoubleToIntFunction folds = layout.folds(partition);
    return IteratorUtils.transformedIterator(batches, batch -> pack(batch, folds));
  }

  private RawBatch pack(ColumnarBatch batch, DoubleToIntFunction folds) {
    int rows = batch.numRows();
    int numberColumns = layout.numbers().size();
    long[] numbers = new long[rows * numberColumns];
    for (int from = 0; from < rows; from += TILE_ROWS) {
      int to = Math.min(rows, from + TILE_ROWS);
      for (int column = 0; column < numberColumns; column++) {
        readNumbers(batch, columns.get(column), from, to, numbers, column, numberColumns);
      }
    }
    String[][] texts = new String[layout.texts().size()][];
    int[] codes = new int[rows * texts.length];
    for (int column = 0; column < texts.length; column++) {
      texts[column] =
          readTexts(batch, columns.get(numberColumns + column), codes, column, texts.length);
    }
    long[] groupBits = new long[rows];
    readNumbers(batch, columns.get(layout.width()), 0, rows, groupBits, 0, 1);
    int[] groups = new int[rows];
    for (int row = 0; row < rows; row++) {
      groups[row] = folds.applyAsInt(Double.longBitsToDouble(groupBits[row]));
    }
    return new RawBatch(groups, numbers, codes, texts, new Object[0]);
  }

  private static void readNumbers(
      ColumnarBatch batch,
      Expression column,
      int from,
      int to,
      long[] into,
      int first,
      int stride) {
    Expression source = column instanceof Cast cast ? cast.child() : column;
    ColumnVector vector =
        source instanceof BoundReference field ? batch.column(field.ordinal()) : null;
    DataType type = vector == null || vector.hasNull() ? null : vector.dataType();
    if (vector != null && type instanceof DoubleType) {
      for (int row = from; row < to; row++) {
        into[first + row * stride] = Double.doubleToLongBits(vector.getDouble(row));
      }
    } else if (vector != null
        && (type instanceof FloatType || type instanceof IntegerType || type instanceof LongType)) {
      for (int row = from; row < to; row++) {
        into[first + row * stride] = Double.doubleToLongBits(widened(vector, type, row));
      }
    } else {
      for (int row = from; row < to; row++) {
        Object value = column.eval(batch.getRow(row));
        into[first + row * stride] =
            value == null ? RowValues.NULL_BITS : Double.doubleToLongBits((Double) value);
      }
    }
  }

  private static double widened(ColumnVector vector, DataType type, int row) {
    if (type instanceof FloatType) {
      return vector.getFloat(row);
    }
    return type instanceof IntegerType ? vector.getInt(row) : (double) vector.getLong(row);
  }

  private static String[] readTexts(
      ColumnarBatch batch, Expression column, int[] into, int first, int stride) {
    TextCodes texts = new TextCodes();
    if (column instanceof BoundReference field
        && batch.column(field.ordinal()) instanceof WritableColumnVector vector
        && vector.hasDictionary()) {
      // By the file's own numbers: 1 more than the code, or 0 for a text that has not come yet.
      int[] known = new int[0];
      for (int row = 0; row < batch.numRows(); row++) {
        int id = vector.isNullAt(row) ? -1 : vector.getDictionaryIds().getDictId(row);
        known = id < known.length ? known : Arrays.copyOf(known, 2 * id + 1);
        if (id >= 0 && known[id] == 0) {
          known[id] = 1 + texts.add(vector.getUTF8String(row));
        }
        into[first + row * stride] = id < 0 ? -1 : known[id] - 1;
      }
    } else {
      for (int row = 0; row < batch.numRows(); row++) {
        Object text = column.eval(batch.getRow(row));
        into[first + row * stride] = text == null ? -1 : texts.code((UTF8String) text);
      }
    }
    return texts.texts();
  }
}
