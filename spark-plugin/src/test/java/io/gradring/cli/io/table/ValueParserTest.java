package io.gradring.cli.io.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ValueParserTest {
  private static final Place LINE = new Place("data.csv", 7);

  @ParameterizedTest
  @ValueSource(strings = {"Infinity", "1e999", "0x1p3", "1f", "1.2.3", "-", "e"})
  void takesOnlyFiniteDecimalNumbers(String text) {
    assertThat(ValueParser.plain(text)).isNaN();
  }

  @ParameterizedTest
  @CsvSource({"1e2, 100", "007, 7", "-0.0, 0", ".50, 0.5"})
  void givesEachNumericLabelOneSpelling(String text, String label) throws IOException {
    assertThat(new ValueParser(false, false).label(text, LINE)).isEqualTo(label);
  }

  @ParameterizedTest
  @ValueSource(strings = {"?", "n/a", "#N/A", "NaN", "NULL"})
  void dropsTheUsualMarksOfAMissingValue(String text) throws IOException {
    ValueParser dropping = new ValueParser(false, true);
    assertThat(dropping.number(text, LINE, "column 1", "")).isNaN();
    assertThat(dropping.label(text, LINE)).isNull();
  }

  @Test
  void refusesAPointAmongDecimalCommasSinceItMayMarkThousands() {
    assertThatIOException()
        .isThrownBy(() -> new ValueParser(true, false).number("1.000", LINE, "column 1", ""))
        .withMessageContaining("'1.000', with a point, but --decimal-comma was given");
  }
}
