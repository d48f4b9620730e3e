package io.gradring.cli.pipeline;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.when;

import io.gradring.cli.io.table.Columns;
import io.gradring.cli.io.table.Feature;
import io.gradring.cli.io.table.Place;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.feature.StringIndexerModel;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;

/**
 * The rows in which a text column has a value that the training data lacked.
 *
 * @param example one such value
 * @param treatedAs the column's most common value in the training data
 */
public record UnseenCategories(String column, long rows, String example, String treatedAs) {
  /** {@code transformed} has passed the stages. */
  static List<UnseenCategories> count(
      List<Transformer> stages, List<Feature> features, Dataset<Row> transformed) {
    int[] texts = FeatureEncoder.indicesOf(features, Feature.Kind.TEXT);
    if (texts.length == 0) {
      return List.of();
    }
    StringIndexerModel indexer =
        (StringIndexerModel)
            stages.stream().filter(StringIndexerModel.class::isInstance).findFirst().orElseThrow();
    String[][] known = indexer.labelsArray();
    Column[] sums =
        IntStream.range(0, texts.length)
            .mapToObj(
                i ->
                    when(
                        col(indexer.getOutputCols()[i]).equalTo(known[i].length),
                        col(indexer.getInputCols()[i])))
            .flatMap(unseen -> Stream.of(functions.count(unseen), functions.min(unseen)))
            .toArray(Column[]::new);
    Row found = transformed.select(sums).first();
    return IntStream.range(0, texts.length)
        .filter(i -> found.getLong(2 * i) > 0)
        .mapToObj(
            i ->
                new UnseenCategories(
                    features.get(texts[i]).name(),
                    found.getLong(2 * i),
                    found.getString(2 * i + 1),
                    known[i][known[i].length - 1]))
        .toList();
  }

  public String describe() {
    return "The column "
        + Place.quote(column)
        + " has a value that training did not see in "
        + rows
        + (rows == 1 ? " row" : " rows")
        + ", such as "
        + show(example)
        + ". The model takes it as the most common one, "
        + show(treatedAs);
  }

  private static String show(String category) {
    return category.equals(Columns.MISSING) ? "a missing value" : Place.quote(category);
  }
}
