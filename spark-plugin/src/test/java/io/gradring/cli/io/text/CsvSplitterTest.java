package io.gradring.cli.io.text;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.gradring.cli.io.text.TextFileOptions.YesOrNo;
import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;

class CsvSplitterTest {
  private final CsvSplitter commas = new CsvSplitter(',');

  @Test
  void keepsEmptyFieldsExceptAtTheEnd() throws IOException {
    assertThat(commas.of(line(",a,,b,,"))).containsExactly("", "a", "", "b");
  }

  @Test
  void unquotesAndTrimsAField() throws IOException {
    assertThat(commas.of(line("\" a, \"\"b\"\" \",c"))).containsExactly("a, \"b\"", "c");
  }

  @Test
  void refusesMoreColumnsThanTheParserHolds() {
    assertThatIOException()
        .isThrownBy(() -> commas.of(line(",".repeat(1_048_576))))
        .withMessageStartingWith("data.csv, line 7: there are more than 1048576 columns");
  }

  @Test
  void takesAHashAsDataWhenCommentsAreOff() throws IOException {
    assertThat(CsvSplitter.isComment(line("#N/A,2"), YesOrNo.NO)).isFalse();
    assertThat(commas.of(line("#N/A,2"))).containsExactly("#N/A", "2");
  }

  private static NumberedLine line(String text) {
    return new NumberedLine(new Path("data.csv"), 7, text);
  }
}
