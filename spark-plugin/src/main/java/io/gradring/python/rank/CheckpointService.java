package io.gradring.python.rank;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.GradringException;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.CheckpointFolder;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import io.gradring.gradient.checkpoint.CheckpointStore;
import io.gradring.gradient.checkpoint.CheckpointStore.Found;
import io.gradring.gradient.checkpoint.CheckpointWriter;
import io.gradring.gradient.checkpoint.CheckpointWriter.Part;
import io.gradring.gradient.checkpoint.NoticePoll;
import io.gradring.gradient.checkpoint.SafetensorsFile;
import io.gradring.gradient.checkpoint.SafetensorsFile.Declaration;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.io.IOUtils;
import org.apache.hadoop.fs.FSError;
import org.jspecify.annotations.Nullable;

/**
 * Lets {@code _checkpoints/store.py} use a {@link CheckpointStore}. A request is a command's number
 * and then JSON, or for a write the bytes. Files move in pieces, so they may be of any size.
 */
public final class CheckpointService implements RankService {
  public static final String NAME = "checkpoints";

  private static final String KIND_KEY = "gradring.kind";
  private static final String KIND = "torch";
  private static final ObjectMapper JSON = new ObjectMapper();

  private enum Request {
    NEXT_STEP,
    FIND,
    OPEN_FILE,
    READ,
    BEGIN,
    BEGIN_FILE,
    WRITE,
    COMMIT,
    CLOSE,
    POLL_NOTICE,
    /** A snapshot has been taken, which answers a notice but cannot leave with the run. */
    NOTE_SNAPSHOT
  }

  private final InternalCommunicator communicator;
  private final NoticePoll notices;
  private @Nullable Found found;
  private @Nullable DataInputStream input;
  private @Nullable CheckpointWriter writer;

  public CheckpointService(InternalCommunicator communicator) {
    this.communicator = communicator;
    this.notices = new NoticePoll(communicator);
  }

  @Override
  public byte[] serve(byte[] bytes) throws IOException {
    Request request = Request.values()[bytes[0]];
    if (request == Request.WRITE) {
      Objects.requireNonNull(writer).append(bytes, 1, bytes.length - 1);
      return new byte[0];
    }
    JsonNode arguments = JSON.readValue(bytes, 1, bytes.length - 1, JsonNode.class);
    try {
      if (request == Request.READ) {
        byte[] piece = new byte[arguments.get("count").asInt()];
        Objects.requireNonNull(input).readFully(piece);
        return piece;
      }
      return JSON.writeValueAsBytes(answer(request, arguments));
    } catch (FSError e) {
      throw new IOException(CheckpointFolder.unwrap(e));
    }
  }

  @Override
  public void close() throws IOException {
    if (writer != null) {
      writer.close();
    }
    DataInputStream open = input;
    writer = null;
    input = null;
    IOUtils.close(open);
  }

  private @Nullable Object answer(Request request, JsonNode arguments) throws IOException {
    boolean shared = arguments.path("shared").asBoolean();
    switch (request) {
      case NEXT_STEP -> {
        return store(arguments).nextStep();
      }
      case FIND -> {
        String action = arguments.get("action").asText();
        found = store(arguments).findNewest(action, true, this::refuseOtherKinds).orElse(null);
        return found == null ? null : List.of(found.entry().step(), found.damage());
      }
      case OPEN_FILE -> {
        Found newest = Objects.requireNonNull(found);
        SafetensorsFile file = shared ? newest.shared() : newest.own();
        input = file == null ? null : file.openData();
        return file == null ? null : file.header();
      }
      case BEGIN -> writer = store(arguments).begin(arguments.get("step").asLong());
      case BEGIN_FILE ->
          Objects.requireNonNull(writer)
              .begin(
                  shared ? Part.SHARED : Part.OWN,
                  Map.of(KIND_KEY, KIND),
                  List.of(JSON.treeToValue(arguments.get("tensors"), Declaration[].class)));
      case COMMIT -> {
        Objects.requireNonNull(writer)
            .commit(arguments.get("first").asLong(), arguments.get("end").asLong());
        notices.onSaved(true);
      }
      case POLL_NOTICE -> {
        return notices.isDue();
      }
      case NOTE_SNAPSHOT -> notices.onSaved(false);
      default -> close();
    }
    return null;
  }

  /** This is a collective call. */
  private CheckpointStore store(JsonNode arguments) {
    String name = arguments.get("folder").asText();
    String action = arguments.get("action").asText();
    List<String> names = communicator.allGatherObject(name);
    if (names.stream().distinct().count() > 1) {
      throw new IllegalArgumentException(
          "Cannot " + action + " " + names + ": all ranks must name the same folder");
    }
    try {
      return new CheckpointStore(communicator, CheckpointFolder.of(communicator, name));
    } catch (IllegalArgumentException e) {
      throw new GradringException(String.valueOf(e.getMessage()), e);
    }
  }

  private void refuseOtherKinds(Entry entry, SafetensorsFile shared) throws IOException {
    if (!KIND.equals(shared.metadata().get(KIND_KEY))) {
      throw new IOException("it was not written by save_checkpoint. Use another folder");
    }
  }
}
