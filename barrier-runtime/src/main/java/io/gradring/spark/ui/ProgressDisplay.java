package io.gradring.spark.ui;

import io.gradring.Progress;
import io.gradring.spark.conf.ProgressMode;
import java.io.File;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.apache.commons.lang3.StringUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shows a run's progress: as a bar on a terminal, or now and then in the log. */
public final class ProgressDisplay {

  private static final Logger LOG = LoggerFactory.getLogger(ProgressDisplay.class);
  private static final long LOG_NANOS = TimeUnit.SECONDS.toNanos(10);
  private static final int BAR_WIDTH = 20;

  /** A longer line would wrap, and the next could not overwrite it. */
  private static final int LINE_WIDTH = 79;

  private final ProgressMode mode;
  private final RunState run;
  private long loggedAt = System.nanoTime() - LOG_NANOS;
  private boolean drawn;

  public ProgressDisplay(ProgressMode asked, RunState run) {
    this.mode =
        asked != ProgressMode.AUTO ? asked : isOnTerminal() ? ProgressMode.BAR : ProgressMode.LOG;
    this.run = run;
  }

  /** {@code System.console()} says nothing of standard error, and on later JDKs is never null. */
  public static boolean isOnTerminal() {
    try {
      return new File("/dev/stderr").getCanonicalPath().matches("/dev/(pts/|tty).*");
    } catch (IOException unreadable) {
      return false;
    }
  }

  public void show(Progress progress) {
    if (mode == ProgressMode.BAR) {
      int filled =
          progress.steps() > 0
              ? (int)
                  Math.min(
                      BAR_WIDTH,
                      Math.max(0, BAR_WIDTH * (double) progress.step() / (double) progress.steps()))
              : 0;
      String line =
          "["
              + StringUtils.rightPad("=".repeat(filled), BAR_WIDTH)
              + "] "
              + plain(ProgressText.of(progress, run.stepName));
      System.err.print("\r" + StringUtils.rightPad(StringUtils.left(line, LINE_WIDTH), LINE_WIDTH));
      drawn = true;
    } else if (mode == ProgressMode.LOG && System.nanoTime() - loggedAt >= LOG_NANOS) {
      loggedAt = System.nanoTime();
      LOG.info(
          "Run {} ({}): {}",
          run.id,
          plain(run.name),
          plain(ProgressText.of(progress, run.stepName)));
    }
  }

  public void end() {
    if (drawn) {
      System.err.println();
    }
  }

  private static String plain(String text) {
    return text.replaceAll("\\p{Cc}", " ");
  }
}
