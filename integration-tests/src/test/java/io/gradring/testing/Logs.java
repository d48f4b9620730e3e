package io.gradring.testing;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.LoggerConfig;
import org.apache.logging.log4j.core.config.Property;

/** Collects all that Gradring logs in this JVM, at every level, until it is closed. */
public final class Logs extends AbstractAppender implements AutoCloseable {
  private final List<String> lines = new CopyOnWriteArrayList<>();
  private final LoggerContext context = (LoggerContext) LogManager.getContext(false);
  private final LoggerConfig logger = context.getConfiguration().getLoggerConfig("io.gradring");
  private final Level usual = logger.getLevel();

  public Logs() {
    super("test", null, null, true, Property.EMPTY_ARRAY);
    start();
    logger.addAppender(this, null, null);
    logger.setLevel(Level.ALL);
    logger.setAdditive(false);
    context.updateLoggers();
  }

  public List<String> lines() {
    return lines;
  }

  @Override
  public void append(LogEvent event) {
    lines.add(event.getLevel() + " " + event.getMessage().getFormattedMessage());
  }

  @Override
  public void close() {
    logger.removeAppender(getName());
    logger.setLevel(usual);
    logger.setAdditive(true);
    context.updateLoggers();
  }
}
