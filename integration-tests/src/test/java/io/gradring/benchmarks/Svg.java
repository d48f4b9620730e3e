package io.gradring.benchmarks;

import java.util.Locale;

/** A drawing with a title, on white. */
public final class Svg {
  private final StringBuilder body = new StringBuilder();

  public Svg(int width, int height, String title) {
    add(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif'"
            + " font-size='12'>",
        width, height);
    add("<rect width='%d' height='%d' fill='white'/>", width, height);
    add("<text x='70' y='28' font-size='15'>%s</text>", title);
  }

  @SuppressWarnings("AnnotateFormatMethod")
  public void add(String pattern, Object... values) {
    body.append(String.format(Locale.ROOT, pattern, values)).append('\n');
  }

  @Override
  public String toString() {
    return body + "</svg>\n";
  }
}
