package io.gradring.backend.nccl;

import io.gradring.bridge.Nccl;
import io.gradring.bridge.Posix;
import io.gradring.failure.RankHealth;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * NCCL's variables in this process: the executor's own, and over them those of the runs under way.
 *
 * <p>An ended run's variables are taken back when the next run starts. So runs with the same
 * settings change nothing, and NCCL's threads, which can outlive a run, see no change either.
 */
public final class NcclEnvironment {
  private static final Logger LOG = LoggerFactory.getLogger("io.gradring.nccl");
  private static final String RUNTIME_CONNECT = "NCCL_RUNTIME_CONNECT";

  /** A variable for which only one value is safe, and what another would do. */
  private record RequiredValue(String name, String value, String otherwise) {}

  /** NCCL takes an empty number for an unset one, and then leaves nccl.conf's value out too. */
  private static final RequiredValue[] FIXED = {
    new RequiredValue(
        "NCCL_COMM_BLOCKING",
        "",
        "it overrides the mode of each communicator, on which timeouts and aborts depend. See"
            + " spark.gradring.nccl.blockingLaunch"),
    new RequiredValue(
        "NCCL_COMM_SPLIT_SHARE_RESOURCES",
        "",
        "communicators that share resources cannot always be aborted safely. To save memory, set"
            + " spark.gradring.nccl.blockingLaunch=false"),
    // The default is GROUP before NCCL 2.9.
    new RequiredValue(
        "NCCL_LAUNCH_MODE",
        "PARALLEL",
        "in GROUP mode a send waits for every rank of the executor, and so hangs")
  };

  private static final Map<RankHealth, Map<String, String>> BY_RANK = new WeakHashMap<>();

  /** What the executor had, for each variable that a run has replaced. */
  private static final Map<String, Optional<String>> REPLACED = new HashMap<>();

  private static final Set<String> WARNINGS = new HashSet<>();
  private static boolean started;

  private NcclEnvironment() {}

  /** Sets a rank's variables. They stay at least until the rank has failed or closed. */
  public static synchronized void apply(Nccl nccl, NcclOptions options, RankHealth rank) {
    Map<String, String> own = new HashMap<>(options.environment());
    if (!started) {
      if (Posix.environment("NCCL_DEBUG").isEmpty()) {
        Posix.setEnvironment("NCCL_DEBUG", "WARN");
      }
      NcclLog.forward();
      // Other code may have started this NCCL, which would then ignore a new value.
      if (!nccl.wasLoadedByOthers()) {
        chooseRuntimeConnect(options);
      }
    }
    keepRuntimeConnect(own);
    for (RequiredValue fixed : FIXED) {
      enforce(fixed, own);
    }

    BY_RANK.keySet().removeIf(RankHealth::hasFailed);
    Map<String, String> wanted = new HashMap<>();
    BY_RANK.values().forEach(wanted::putAll);
    wanted.putAll(own);
    BY_RANK.put(rank, own);

    wanted.keySet().forEach(name -> REPLACED.computeIfAbsent(name, Posix::environment));
    REPLACED.forEach(
        (name, original) -> change(name, Optional.ofNullable(wanted.get(name)).or(() -> original)));
    REPLACED.keySet().retainAll(wanted.keySet());
    started = true;
  }

  /** Whether NCCL, from 2.22, makes a communicator's connections for collectives as it starts. */
  public static boolean connectsAtStart() {
    return Posix.environment(RUNTIME_CONNECT).filter("0"::equals).isPresent();
  }

  private static void chooseRuntimeConnect(NcclOptions options) {
    String chosen = options.environment().get(RUNTIME_CONNECT);
    if (chosen != null) {
      Posix.setEnvironment(RUNTIME_CONNECT, chosen);
    } else if (options.blockingLaunch() && Posix.environment(RUNTIME_CONNECT).isEmpty()) {
      Posix.setEnvironment(RUNTIME_CONNECT, "0");
    }
  }

  /** The first run's value stays, so that {@link #connectsAtStart} tells what NCCL has read. */
  private static void keepRuntimeConnect(Map<String, String> own) {
    String asked = own.remove(RUNTIME_CONNECT);
    if (asked != null && !Posix.environment(RUNTIME_CONNECT).equals(Optional.of(asked))) {
      warnOnce(
          "Ignoring "
              + RUNTIME_CONNECT
              + "="
              + asked
              + ": NCCL reads it once, and may have done so already. Set spark.executorEnv."
              + RUNTIME_CONNECT
              + " when the application starts");
    }
  }

  private static void enforce(RequiredValue fixed, Map<String, String> own) {
    Optional.ofNullable(own.remove(fixed.name()))
        .or(() -> Posix.environment(fixed.name()))
        .filter(asked -> !asked.equals(fixed.value()))
        .ifPresent(
            asked -> warnOnce("Ignoring " + fixed.name() + "=" + asked + ": " + fixed.otherwise()));
    if (!Posix.environment(fixed.name()).equals(Optional.of(fixed.value()))) {
      Posix.setEnvironment(fixed.name(), fixed.value());
    }
  }

  private static void change(String name, Optional<String> value) {
    if (Posix.environment(name).equals(value)) {
      return;
    }
    if (started) {
      warnOnce(
          "NCCL has already started in this executor, and may keep the earlier value of "
              + name
              + ". Set it when the application starts");
    }
    value.ifPresentOrElse(
        text -> Posix.setEnvironment(name, text), () -> Posix.unsetEnvironment(name));
  }

  private static void warnOnce(String warning) {
    if (WARNINGS.add(warning)) {
      LOG.warn("{}", warning);
    }
  }
}
