package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Files that one of Spark's readers reads, and what their rows mean. */
public interface Table extends Serializable {
  /** Parses the rows of one split, which must be given in order. */
  interface RowParser {
    /** Null for a title, a header or a comment. */
    @Nullable Example parse(Row row) throws IOException;
  }

  DataFiles files();

  Columns columns();

  /** The columns that the files have, for a command that writes them out again. */
  StructType schema();

  /** Describes the detected format, so that the user can check it. */
  String describe();

  Dataset<Row> read(SparkSession spark) throws IOException;

  RowParser parser(FileSplit split) throws IOException;
}
