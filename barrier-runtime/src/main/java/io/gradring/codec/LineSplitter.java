package io.gradring.codec;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.function.Consumer;

/** Finds the lines in a stream that comes in pieces, and the fields between their tabs. */
public final class LineSplitter {
  private final ByteArrayOutputStream line = new ByteArrayOutputStream();

  /** Gives the fields of each line that ends within the first {@code count} bytes. */
  public void split(byte[] piece, int count, Consumer<String[]> action) {
    int start = 0;
    for (int i = 0; i < count; i++) {
      if (piece[i] == '\n') {
        line.write(piece, start, i - start);
        String whole = line.toString(UTF_8);
        line.reset();
        start = i + 1;
        action.accept(whole.split("\t", -1));
      }
    }
    line.write(piece, start, count - start);
  }
}
