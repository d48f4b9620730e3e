package io.gradring.python.rank;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.SnapshotPace;
import io.gradring.gradient.checkpoint.Snapshots;
import io.gradring.snapshot.SnapshotMemory;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Lets {@code _checkpoints/snapshots.py} use the run's {@link Snapshots}. A request is a command's
 * number and then JSON. Python maps the memory by its path, and so copies its tensors only once.
 */
public final class SnapshotService implements RankService {
  public static final String NAME = "snapshots";

  private static final ObjectMapper JSON = new ObjectMapper();

  private enum Request {
    /** Gives whether this rank keeps the shared state, or null if the run has no snapshots. */
    OPEN,
    FIND,
    RELEASE,
    POLL,
    BEGIN,
    COMMIT
  }

  private record Opened(Snapshots series, SnapshotPace pace) {}

  private final InternalCommunicator communicator;
  private @Nullable Opened opened;
  private long step;

  public SnapshotService(InternalCommunicator communicator) {
    this.communicator = communicator;
  }

  @Override
  public byte[] serve(byte[] bytes) throws IOException {
    Request request = Request.values()[bytes[0]];
    JsonNode arguments = JSON.readValue(bytes, 1, bytes.length - 1, JsonNode.class);
    return JSON.writeValueAsBytes(
        request == Request.OPEN
            ? open(arguments.get("spaced").asBoolean())
            : answer(request, arguments, Objects.requireNonNull(opened)));
  }

  private @Nullable Boolean open(boolean spaced) {
    SnapshotPace pace =
        new SnapshotPace(communicator, spaced ? SnapshotPace.USUAL_INTERVAL : Duration.ZERO);
    opened =
        Snapshots.open(communicator, "torch", SnapshotMemory::mappable)
            .map(series -> new Opened(series, pace))
            .orElse(null);
    return opened == null ? null : opened.series.keepsShared();
  }

  private @Nullable Object answer(Request request, JsonNode arguments, Opened open)
      throws IOException {
    switch (request) {
      case FIND -> {
        Optional<Snapshots.Found> found = open.series.findNewest();
        return found
            .map(its -> Arrays.asList(pathOf(its.shared()), pathOf(its.own())))
            .orElse(null);
      }
      case POLL -> {
        return List.of(open.pace.poll(), open.pace.stride());
      }
      case BEGIN -> {
        boolean isShared = arguments.get("shared").asBoolean();
        return pathOf(
            open.series.begin(step, isShared, arguments.get("bytes").asLong()).orElse(null));
      }
      case COMMIT -> {
        open.series.commit();
        open.pace.onTaken();
        step++;
      }
      default -> open.series.release();
    }
    return null;
  }

  private static @Nullable String pathOf(@Nullable SnapshotMemory memory) {
    return memory == null ? null : memory.path().toString();
  }
}
