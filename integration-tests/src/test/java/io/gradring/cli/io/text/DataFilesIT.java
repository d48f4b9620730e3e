package io.gradring.cli.io.text;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.gradring.cli.io.TrainingData.Split;
import io.gradring.cli.io.text.TextFileOptions.YesOrNo;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** CSV and LIBSVM files as people save them give the clean file's rows, or a message. */
class DataFilesIT {
  private static final String CSV = "a,b,y\n1.5,0,1\n0,-2,0\n3,4,1\n";
  private static final String LIBSVM = "+1 1:1.5\n-1 2:-2\n1 1:3 2:4\n";

  /** As dealt to two workers. */
  private static final List<String> ROWS =
      List.of("1.0 [1.5, 0.0]", "1.0 [3.0, 4.0]", "0.0 [0.0, -2.0]");

  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Sessions.start(Sessions.local(2));
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  static Stream<String> plainFiles() {
    return Stream.of(
        CSV,
        CSV.replace(',', ';').replace("\n", ";\r\n"),
        CSV.replace(',', '\t').replace('\n', '\r'),
        "\uFEFF" + CSV.substring(6).replace(",", " | ").strip(),
        "# made today, by hand\n\n" + CSV.replace("\n", "\n \n,,\n"),
        "\"a;\",\"b,c\",y\n"
            + "\"1.5\", \"0\" ,\"yes, \"\"sure\"\"\"\n"
            + "0,-2,no\n"
            + "3,4,\"yes, \"\"sure\"\"\"\n",
        "Label,a,b\n10,1.5,0\n9,0,-2\n10.0,3,4e0\n",
        LIBSVM,
        "# title\r\n+1\tqid:7  1:1.5 # first\r\n\r\n-1 2:-2 \r\n1.0 2:4 1:3");
  }

  @ParameterizedTest
  @MethodSource("plainFiles")
  void readsWithNoFlag(String text) throws IOException {
    assertThat(rows(write("data", text), new TextFileOptions())).isEqualTo(ROWS);
  }

  static Stream<Arguments> filesThatNeedAFlag() {
    return Stream.of(
        remedied(
            CSV.replace(',', ';').replace('.', ','),
            "line 2: column 1 (a) is '1,5'. Give --decimal-comma",
            flags -> flags.decimalComma = true),
        remedied("1,5;0;1\n0;-2;0\n3;4;1", "--decimal-comma", flags -> flags.decimalComma = true),
        remedied(CSV.replace(",", "  "), "--separator", flags -> flags.csv.separator = "space"),
        remedied("sep=,\n" + CSV, "--skip-lines", flags -> flags.skipped = 1),
        remedied(
            CSV.replace("a,b,y", "0,1,2"), "--header", flags -> flags.csv.header = YesOrNo.YES),
        remedied(
            CSV.replace("a,b", "400,410"), "--header", flags -> flags.csv.header = YesOrNo.YES),
        remedied(CSV + "#7,8,1", "--comments", flags -> flags.csv.comments = YesOrNo.YES),
        remedied(
            CSV + "7,,1\n7,8,NA\n7,8,",
            "line 5: column 2 (b) is missing (''). Fill it in, or give --drop-incomplete",
            flags -> flags.dropIncomplete = true),
        remedied(
            ",a,b,y\n0,1.5,0,1\n1,0,-2,0\n2,3,4,1",
            "--ignore 1",
            flags -> flags.csv.ignored = List.of("1")),
        remedied(
            "y,a,b\nyes,1.5,0\nno,0,-2\nyes,3,4",
            "'yes', not a finite number. Give --label",
            flags -> flags.csv.label = "y"),
        remedied(
            "1 0:1.5\n0 1:-2\n1 0:3 1:4", "--zero-based", flags -> flags.libsvm.zeroBased = true));
  }

  @ParameterizedTest
  @MethodSource("filesThatNeedAFlag")
  void namesTheFlagThatGivesTheCleanRows(
      String text, String message, Consumer<TextFileOptions> remedy) throws IOException {
    Path file = write("data", text);
    TextFileOptions flags = new TextFileOptions();
    assertRefused(file, flags, message);
    remedy.accept(flags);
    assertThat(rows(file, flags)).isEqualTo(ROWS);
  }

  static Stream<Arguments> brokenFiles() {
    return Stream.of(
        arguments("", "has no complete rows"),
        arguments("a,b,y\n", "has no complete rows"),
        arguments(CSV + "1,0", "line 5: there are 2 fields"),
        arguments(CSV + "1,5,0,1", "line 5: there are 4 fields"),
        arguments("a,b,y\n\"1,526.5\",0,1\n2,1,0\n", "a comma between thousands"),
        arguments("\"1,526.5\",1\n\"2,100.0\",0\n", "a comma between thousands"),
        arguments("a;b;y\n1,526.5;0;1\n2,100.25;1;0\n", "a comma between thousands"),
        arguments(CSV + "1,526.5,0,1", "a comma between thousands"),
        arguments(CSV + "1'526.5,0,1", "an apostrophe between thousands"),
        arguments(CSV + "12%,0,1", "the sign %"),
        arguments(CSV + "(0.5),0,1", "as in -0.5"),
        arguments(CSV + "\u22120.5,0,1", "as in -0.5"),
        arguments(CSV + "$12,0,1", "the sign $"),
        arguments(CSV + "3d,0,1", "'3d', not a finite number"),
        arguments(CSV + "1,0,\"1", "a quote is not closed"),
        arguments(CSV + "1,0,0.5", "--model linear"),
        arguments("a,y\n1,\u00e9\n2,e\u0301\n3,\u00e9", "only the label"),
        arguments("a,y\n1,no\n2,No\n3,no", "differ only in case"),
        arguments("a,y\n1,1\n2,1", "only the label '1'"),
        arguments(LIBSVM + "1 99999999999:1", "line 4: the index '99999999999'"),
        arguments(LIBSVM + "1 2:1 2:3", "comes twice"),
        arguments(LIBSVM + "1:1 2:3", "not with one label"));
  }

  @ParameterizedTest
  @MethodSource("brokenFiles")
  void namesWhatIsBroken(String text, String message) throws IOException {
    assertRefused(write("data", text), new TextFileOptions(), message);
  }

  @Test
  void namesTheCommaInALabelThatMustBeANumber() throws IOException {
    Path file = write("data", "a,y\n1,\"1,526.5\"\n2,\"2,100.0\"\n");
    assertThatIOException()
        .isThrownBy(() -> rows(file, new TextFileOptions(), false))
        .withMessageContainingAll("the label", "a comma between thousands");
  }

  @Test
  void readsAnotherEncodingOnlyWhenTold() throws IOException {
    Path file = Files.writeString(folder.resolve("data"), CSV, UTF_16);
    TextFileOptions flags = new TextFileOptions();
    assertRefused(file, flags, "--encoding");
    flags.encoding = "UTF-16";
    assertThat(rows(file, flags)).isEqualTo(ROWS);
  }

  @Test
  void dealsPartsAsOneFileAndRefusesOtherColumns() throws IOException {
    write("_SUCCESS", "done");
    write("part-0", "");
    write("part-1", "a,b,y\n1.5,0,1\n");
    try (OutputStream packed =
        new GZIPOutputStream(Files.newOutputStream(folder.resolve("part-2.gz")))) {
      packed.write("a,b,y\n0,-2,0\n3,4,1\n".getBytes(UTF_8));
    }
    assertThat(rows(folder, new TextFileOptions())).isEqualTo(ROWS);
    write("part-3", "b,a,y\n1,2,1\n");
    assertRefused(
        folder, new TextFileOptions(), "part-3, line 1: the header is not the first file's");
  }

  @Test
  void refusesTestDataThatTheModelCannotScore() throws IOException {
    Path data = write("data", LIBSVM);
    TextFileOptions flags = new TextFileOptions();
    flags.testData = write("data.test", "0 1:1").toString();
    assertRefused(data, flags, "the label '0', which --data lacks");
    write("data.test", "1 3:1");
    assertRefused(data, flags, "--features");
    flags.libsvm.features = 3;
    assertThat(rows(data, flags)).contains("1.0 [3.0, 4.0, 0.0]");
  }

  private static Arguments remedied(String text, String message, Consumer<TextFileOptions> remedy) {
    return arguments(text, message, remedy);
  }

  private Path write(String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }

  private static void assertRefused(Path data, TextFileOptions flags, String message) {
    assertThatIOException()
        .isThrownBy(() -> rows(data, flags))
        .withMessageContainingAll(data.toString(), message);
  }

  private static List<String> rows(Path data, TextFileOptions flags) throws IOException {
    return rows(data, flags, true);
  }

  private static List<String> rows(Path data, TextFileOptions flags, boolean classes)
      throws IOException {
    TextFileReader.ReadSettings source = flags.source(spark.sparkContext().hadoopConfiguration());
    TextFiles train = TextFiles.list("--data", data.toString(), source);
    TextFiles test =
        flags.testData == null ? null : TextFiles.list("--test-data", flags.testData, source);
    return new TextData(
            spark, flags.format(train.sample(), (group, format) -> {}), train, test, classes)
        .load(spark, Split.TRAIN, 2).collectAsList().stream()
            .map(row -> row.getDouble(0) + " " + Arrays.toString(((Vector) row.get(1)).toArray()))
            .toList();
  }
}
