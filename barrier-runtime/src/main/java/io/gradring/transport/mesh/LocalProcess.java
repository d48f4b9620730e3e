package io.gradring.transport.mesh;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;

/** Lets the ranks that one JVM holds of a run find each other. A test may pose as several JVMs. */
public final class LocalProcess {
  public static final LocalProcess THIS = new LocalProcess(ProcessLimits::ofThisProcess);

  private record Key(ByteBuffer run, String host) {
    Key(MeshOptions options) {
      this(ByteBuffer.wrap(options.connect().secret().prove(new byte[0])), options.hostIdentity());
    }
  }

  private final Supplier<ProcessLimits> limits;
  private final Map<Key, LocalRanks> runs = new HashMap<>();
  private final Map<Key, Integer> users = new HashMap<>();

  public LocalProcess(Supplier<ProcessLimits> limits) {
    this.limits = limits;
  }

  /** {@link #leave} must follow. */
  synchronized LocalRanks enter(MeshOptions options) {
    Key key = new Key(options);
    LocalRanks ranks = runs.computeIfAbsent(key, first -> new LocalRanks(options, limits.get()));
    users.merge(key, 1, Integer::sum);
    return ranks;
  }

  /** The last rank to leave closes what they shared. */
  void leave(MeshOptions options) {
    Key key = new Key(options);
    LocalRanks ended;
    synchronized (this) {
      boolean last =
          users.computeIfPresent(key, (same, count) -> count == 1 ? null : count - 1) == null;
      ended = last ? runs.remove(key) : null;
    }
    if (ended != null) {
      ended.close();
    }
  }
}
