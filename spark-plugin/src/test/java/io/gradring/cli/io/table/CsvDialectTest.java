package io.gradring.cli.io.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import org.junit.jupiter.api.Test;

class CsvDialectTest {
  private static final Place PLACE = new Place("data.csv", 7);
  private static final CsvDialect COMMAS = new CsvDialect(',', '"', false);

  @Test
  void unquotesAndTrimsAField() throws IOException {
    assertThat(COMMAS.splitter().split("\" a, \"\"b\"\" \",,c", PLACE))
        .containsExactly("a, \"b\"", "", "c");
  }

  @Test
  void refusesMoreColumnsThanTheParserHolds() {
    assertThatIOException()
        .isThrownBy(() -> COMMAS.splitter().split(",".repeat(1_048_576), PLACE))
        .withMessageStartingWith("data.csv, line 7: there are more than 1048576 columns");
  }

  @Test
  void takesAHashAsDataWhenCommentsAreOff() throws IOException {
    assertThat(COMMAS.isComment("#N/A,2", PLACE)).isFalse();
    assertThat(COMMAS.splitter().split("#N/A,2", PLACE)).containsExactly("#N/A", "2");
  }

  @Test
  void onlyAQuoteAtTheStartOfAFieldOpensIt() {
    assertThat(COMMAS.endsInQuotes("1, \"two", false)).isTrue();
    assertThat(COMMAS.endsInQuotes("1,\"say \"\"two\"\"", false)).isTrue();
    assertThat(COMMAS.endsInQuotes("1,12\" pipe", false)).isFalse();
    assertThat(COMMAS.endsInQuotes("lines\",3", true)).isFalse();
  }
}
