package io.gradring.python;

/** What a run's ranks have printed, until the driver's Python takes it. */
final class PrintedLines {

  private static final int MAX_CHARACTERS = 16 << 20;

  private final StringBuilder text = new StringBuilder();
  private long dropped;

  /** Takes whole lines, and marks each with its rank. A carriage return ends a line too. */
  synchronized void add(int rank, String lines) {
    if (text.length() > MAX_CHARACTERS) {
      dropped += lines.length();
    } else {
      for (String line : lines.split("(?<=\\n)|(?<=\\r)(?!\\n)", 0)) {
        text.append("[rank ").append(rank).append("] ").append(line);
      }
    }
  }

  synchronized String take() {
    if (dropped > 0) {
      text.append("[Gradring left out " + dropped + " characters, which came too fast]\n");
    }
    String taken = text.toString();
    text.setLength(0);
    dropped = 0;
    return taken;
  }
}
