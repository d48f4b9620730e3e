package io.gradring.ml.rows;

/** One rank's rows of some groups, and the statistics of all ranks' rows of those groups. */
public record RowSet(PackedRows rows, DataSummary summary) {}
