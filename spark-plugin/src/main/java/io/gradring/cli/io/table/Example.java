package io.gradring.cli.io.table;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One row of a table.
 *
 * @param label in its one spelling, so that +1 and 1.0 are both 1; empty if the model takes none
 * @param spelling the label as the file has it
 * @param features a Double, String or Vector for each {@link Feature}, or null for a missing value
 * @param cells the row as {@link Table#schema} describes it
 * @param dropped whether {@code --drop-incomplete} leaves the row out
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Example(
    Place place,
    String label,
    String spelling,
    @Nullable Object[] features,
    List<?> cells,
    boolean dropped) {}
