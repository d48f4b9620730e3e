package io.gradring.comm;

import java.io.Closeable;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What layers above open for a rank and cannot close themselves. It ends with the rank. */
public final class RankResources {
  private static final Logger LOG = LoggerFactory.getLogger(RankResources.class);

  public interface Opener<R> {
    R open() throws IOException;
  }

  private final Map<String, Closeable> open = new HashMap<>();
  private boolean closed;

  RankResources() {}

  /** Opens the resource of that name at its first use. */
  public synchronized <R extends Closeable> R get(String name, Class<R> type, Opener<R> opener)
      throws IOException {
    if (closed) {
      throw new IllegalStateException("Cannot open " + name + ": its worker has returned");
    }
    if (!open.containsKey(name)) {
      open.put(name, opener.open());
    }
    return type.cast(open.get(name));
  }

  /** Takes over a resource that nobody looks up. */
  public synchronized void add(Closeable resource) {
    open.put("resource " + open.size(), resource);
  }

  synchronized void close() {
    closed = true;
    open.forEach(
        (name, resource) -> {
          try {
            resource.close();
          } catch (IOException | RuntimeException e) {
            LOG.warn("Cannot close {}", name, e);
          }
        });
    open.clear();
  }
}
