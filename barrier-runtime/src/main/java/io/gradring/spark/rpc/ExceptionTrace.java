package io.gradring.spark.rpc;

import java.util.Arrays;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * An exception as plain data, so that the driver shows its stack and deserialises none of its
 * classes.
 */
@SuppressWarnings("ArrayRecordComponent") // Traces are never compared.
public record ExceptionTrace(String description, Frame[] frames, @Nullable ExceptionTrace cause) {
  static final int MAX_TEXT = 16 << 10;

  private static final int MAX_FRAMES = 200;
  private static final int MAX_CAUSES = 10;

  record Frame(String type, String method, @Nullable String file, int line) {}

  /** Prints as the exception that it stands for. */
  @SuppressWarnings("OverrideThrowableToString")
  private static final class OnExecutor extends RuntimeException {
    private static final long serialVersionUID = 1;

    OnExecutor(ExceptionTrace trace) {
      super(trace.description(), trace.cause() == null ? null : new OnExecutor(trace.cause()));
      setStackTrace(
          Arrays.stream(trace.frames())
              .map(at -> new StackTraceElement(at.type(), at.method(), at.file(), at.line()))
              .toArray(StackTraceElement[]::new));
    }

    @Override
    public String toString() {
      return String.valueOf(getMessage());
    }
  }

  public static ExceptionTrace of(Throwable thrown) {
    return of(thrown, MAX_CAUSES);
  }

  public Throwable toThrowable() {
    return new OnExecutor(this);
  }

  private static ExceptionTrace of(Throwable thrown, int causes) {
    Frame[] frames =
        Arrays.stream(thrown.getStackTrace())
            .limit(MAX_FRAMES)
            .map(
                at ->
                    new Frame(
                        at.getClassName(),
                        at.getMethodName(),
                        at.getFileName(),
                        at.getLineNumber()))
            .toArray(Frame[]::new);
    Throwable cause = causes > 0 ? thrown.getCause() : null;
    return new ExceptionTrace(
        StringUtils.abbreviate(thrown.toString(), MAX_TEXT),
        frames,
        cause == null ? null : of(cause, causes - 1));
  }
}
