package io.gradring.cli.io.table;

import java.util.Locale;

/** The values of {@code --format}. */
public enum FileFormat {
  CSV,
  LIBSVM,
  PARQUET,
  ORC;

  public boolean isText() {
    return this == CSV || this == LIBSVM;
  }

  public String title() {
    return this == PARQUET ? "Parquet" : name();
  }

  /** Names the format in the message about a flag that does not apply to it. */
  public String asChosen() {
    return switch (this) {
      case CSV -> "CSV data; for LIBSVM, give --format libsvm";
      case LIBSVM -> "LIBSVM data; for CSV, give --format csv";
      case PARQUET, ORC -> title() + " data";
    };
  }

  /** The name of Spark's data source. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
