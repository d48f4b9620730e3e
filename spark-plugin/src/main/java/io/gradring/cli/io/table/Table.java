package io.gradring.cli.io.table;

import java.io.IOException;
import java.io.Serializable;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Files that one of Spark's readers reads, and what their rows mean. */
public interface Table extends Serializable {
  /** How the files are divided among tasks. */
  enum Reading {
    ANY_ORDER,
    IN_ORDER,
    /** In order too. Only a task with a whole text file knows its lines' numbers and quotes. */
    WHOLE_FILES
  }

  /** One task's rows, without titles, headers and comments. */
  interface Examples {
    /** Null at the end. */
    @Nullable Example next() throws IOException;
  }

  DataFiles files();

  Columns columns();

  /** The columns that the files have, for a command that writes them out again. */
  StructType schema();

  /** Describes the detected format, so that the user can check it. */
  String describe();

  <T> JavaRDD<T> read(SparkSession spark, Reading reading, FlatMapFunction<Examples, T> task)
      throws IOException;
}
