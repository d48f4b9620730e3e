package io.gradring.python.rank;

import io.gradring.codec.LineSplitter;
import io.gradring.signature.ExternalCall;
import io.gradring.transport.agreement.ExternalCallCheck;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Reads what {@code call_log.py} writes to a pipe, and gives the calls to their check. Nothing here
 * waits. Each line has one of these forms, with tabs between its fields:
 *
 * <pre>
 *   series    id | members, with commas between them | title
 *   call      thread | series | what is compared, if not the text | text
 *   launched  thread
 *   refused   thread
 * </pre>
 *
 * <p>A thread writes its calls, hands them to PyTorch, and writes how that ended.
 */
final class GpuCallLog implements Closeable {
  /** PyTorch refuses bad arguments at once, so a launch that takes this long is inside NCCL. */
  private static final long REFUSAL_NANOS = TimeUnit.MILLISECONDS.toNanos(250);

  /** With more calls the pipe is left to fill, which stops Python. A GPU's queue is far shorter. */
  private static final int MAX_UNCONFIRMED = 1 << 17;

  private record Call(long series, String compared, String text) {}

  private final class Launch {
    final long began = System.nanoTime();
    final List<Call> held = new ArrayList<>();
    @Nullable ExternalCall first;

    void release() {
      for (Call call : held) {
        ExternalCall added = check.add(call.series(), call.compared(), call.text());
        first = first == null ? added : first;
      }
      held.clear();
    }
  }

  private final InputStream pipe;
  private final ExternalCallCheck check;
  private final LineSplitter lines = new LineSplitter();
  private final byte[] piece = new byte[64 << 10];

  /** Each thread's launch, oldest first. Its calls are held back, since a refused call is none. */
  private final Map<String, Launch> launches = new LinkedHashMap<>();

  private boolean isBehind;

  /** Takes over the pipe. */
  GpuCallLog(InputStream pipe, ExternalCallCheck check) {
    this.pipe = pipe;
    this.check = check;
  }

  /** Takes what Python had written when this began. */
  void read() throws IOException {
    int left = pipe.available();
    while (left > 0 && check.unconfirmed() < MAX_UNCONFIRMED) {
      int count = pipe.read(piece, 0, Math.min(left, piece.length));
      lines.split(piece, count, this::take);
      left -= count;
    }
    isBehind = left > 0;
    for (Launch launch : launches.values()) {
      if (!isBehind && System.nanoTime() - launch.began > REFUSAL_NANOS) {
        launch.release();
      }
    }
  }

  /** Whether the last {@link #read} left something in the pipe. */
  boolean isBehind() {
    return isBehind;
  }

  /** Gives the check the calls of launches that will never end. */
  void releaseAll() {
    launches.values().forEach(Launch::release);
  }

  /** A call that NCCL keeps a thread in, as it does while it starts or connects. */
  Optional<ExternalCall> blockedLaunch() {
    return launches.values().stream()
        .map(launch -> launch.first)
        .filter(Objects::nonNull)
        .findFirst();
  }

  @Override
  public void close() throws IOException {
    pipe.close();
  }

  private void take(String[] fields) {
    switch (fields[0]) {
      case "series" -> {
        int[] members = Arrays.stream(fields[2].split(",")).mapToInt(Integer::parseInt).toArray();
        check.define(Long.parseLong(fields[1]), members, fields[3]);
      }
      case "call" -> {
        String compared = fields[3].isEmpty() ? fields[4] : fields[3];
        launches
            .computeIfAbsent(fields[1], thread -> new Launch())
            .held
            .add(new Call(Long.parseLong(fields[2]), compared, fields[4]));
      }
      case "launched" -> Objects.requireNonNull(launches.remove(fields[1])).release();
      case "refused" -> launches.remove(fields[1]);
      default -> throw new IllegalStateException("Python logged the unknown event " + fields[0]);
    }
  }
}
