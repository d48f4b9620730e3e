package io.gradring.cli.pipeline;

import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** A seeded table with numbers, text and missing values. */
final class Customers {
  static final StructType SCHEMA =
      StructType.fromDDL(
          "age int, income double, city string, `owns home` boolean, country string, risk string");
  static final List<String> CITIES =
      List.of("Oslo", "Oslo", "Oslo", "Lyon", "Köln", "New York, \"NY\"\nUSA");

  private Customers() {}

  static List<Row> rows(int count, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    return IntStream.range(0, count)
        .mapToObj(
            i -> {
              int age = random.nextInt(18, 80);
              double income = random.nextInt(100_000, 900_000) / 8.0;
              String city = CITIES.get(random.nextInt(CITIES.size()));
              double margin =
                  (age - 45) / 15.0
                      + (income - 60_000) / 30_000
                      + (city.equals("Lyon") ? 2 : 0)
                      + random.nextGaussian();
              return RowFactory.create(
                  i % 11 == 3 ? null : age,
                  income,
                  i % 13 == 5 ? null : city,
                  random.nextBoolean(),
                  "Earth",
                  margin > 1 ? "Bad" : "Good");
            })
        .toList();
  }

  static String csv(List<Row> rows) {
    return csv(rows, ",", "\n", cell -> cell == null ? "" : cell.toString());
  }

  static String csv(
      List<Row> rows, String separator, String lineEnd, Function<Object, String> format) {
    return Stream.concat(
            Stream.of(RowFactory.create((Object[]) SCHEMA.fieldNames())), rows.stream())
        .map(
            row ->
                IntStream.range(0, row.size())
                    .mapToObj(i -> format.apply(row.get(i)))
                    .map(
                        cell -> cell.contains("\"") ? '"' + cell.replace("\"", "\"\"") + '"' : cell)
                    .collect(Collectors.joining(separator, "", lineEnd)))
        .collect(Collectors.joining());
  }
}
