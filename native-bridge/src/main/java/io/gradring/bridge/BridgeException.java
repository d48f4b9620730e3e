package io.gradring.bridge;

import org.jspecify.annotations.Nullable;

/** A native call failed. The runtime adds the rank and the operation. */
public final class BridgeException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public BridgeException(String message) {
    super(message);
  }

  public BridgeException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
