package io.gradring.python.files;

import io.gradring.GradringException;
import io.gradring.comm.InternalCommunicator;
import io.gradring.gradient.checkpoint.CheckpointFolder;
import io.gradring.gradient.checkpoint.CheckpointFolder.Entry;
import io.gradring.gradient.checkpoint.ChecksummedOutput;
import io.gradring.gradient.checkpoint.NoticePoll;
import io.gradring.gradient.checkpoint.SafetensorsFile;
import io.gradring.python.rank.RankService;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSError;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The JVM's side of {@code gradring/torch/_checkpoint_folder.py}. It has one file open at a time,
 * and moves it in pieces, so a file may be of any size.
 *
 * <pre>
 *   request   command (1 byte), step (8), tag (8), number (4), then the folder's name or data
 *   reply     status (1 byte), then the answer or the reason
 * </pre>
 *
 * <p>The number is a rank, -1 for the shared file, how many bytes to read, or the first step to
 * delete.
 */
public final class CheckpointService implements RankService {
  public static final String NAME = "checkpoints";

  private static final Logger LOG = LoggerFactory.getLogger(CheckpointService.class);

  private static final byte OK = 0;
  private static final byte DAMAGED = 1;
  private static final byte FAILED = 2;

  /** In the order of Python's {@code _Command}. */
  private enum Command {
    LIST,
    CREATE_FOLDER,
    DELETE,
    DELETE_STEPS,
    CREATE_FILE,
    WRITE,
    COMMIT,
    OPEN,
    READ,
    CLOSE,
    POLL_NOTICE,
    SAVED
  }

  private final InternalCommunicator communicator;
  private final NoticePoll notices;
  private @Nullable ChecksummedOutput output;
  private @Nullable FSDataInputStream input;

  public CheckpointService(InternalCommunicator communicator) {
    this.communicator = communicator;
    this.notices = new NoticePoll(communicator);
  }

  @Override
  public byte[] serve(byte[] request) {
    ByteBuffer fields = ByteBuffer.wrap(request);
    Command command = Command.values()[fields.get()];
    Entry entry = new Entry(fields.getLong(), fields.getLong());
    int number = fields.getInt();
    if (command == Command.POLL_NOTICE) {
      // A collective call, whose failure is the run's and not a file's.
      return new byte[] {OK, (byte) (notices.isDue() ? 1 : 0)};
    }
    try {
      return execute(command, entry, number, fields);
    } catch (SafetensorsFile.Damaged e) {
      return refusal(DAMAGED, e);
    } catch (IOException | FSError | RuntimeException e) {
      // Hadoop reports a missing connector or a malformed URI with unchecked exceptions.
      close();
      return refusal(FAILED, CheckpointFolder.unwrap(e));
    }
  }

  @Override
  public void close() {
    Closeable open = output != null ? output : input;
    output = null;
    input = null;
    if (open != null) {
      try {
        open.close();
      } catch (IOException | FSError e) {
        LOG.warn("Cannot close a checkpoint's file", e);
      }
    }
  }

  private byte[] execute(Command command, Entry entry, int number, ByteBuffer rest)
      throws IOException {
    switch (command) {
      case LIST -> {
        return list(folder(rest).committed());
      }
      case CREATE_FOLDER -> {
        CheckpointFolder folder = folder(rest);
        folder.create(folder.folder(entry));
      }
      case DELETE -> folder(rest).delete(entry);
      case DELETE_STEPS -> folder(rest).deleteSteps(number, entry.step());
      case CREATE_FILE -> {
        CheckpointFolder folder = folder(rest);
        folder.requireVisible(entry);
        output = new ChecksummedOutput(folder.files(), file(folder, entry, number));
      }
      case WRITE ->
          Objects.requireNonNull(output)
              .write(rest.array(), rest.arrayOffset() + rest.position(), rest.remaining());
      case COMMIT -> Objects.requireNonNull(output).commit();
      case OPEN -> {
        CheckpointFolder folder = folder(rest);
        Path file = file(folder, entry, number);
        SafetensorsFile.open(folder.files(), file);
        input = folder.files().open(file);
      }
      case READ -> {
        byte[] reply = new byte[1 + number];
        Objects.requireNonNull(input).readFully(reply, 1, number);
        return reply;
      }
      case CLOSE -> close();
      case SAVED -> notices.onSaved();
      default -> throw new IllegalStateException(command.name());
    }
    return new byte[] {OK};
  }

  private CheckpointFolder folder(ByteBuffer name) {
    return CheckpointFolder.of(communicator, StandardCharsets.UTF_8.decode(name).toString());
  }

  private static Path file(CheckpointFolder folder, Entry entry, int rank) {
    return rank < 0 ? folder.sharedFile(entry) : folder.rankFile(entry, rank);
  }

  private static byte[] list(List<Entry> entries) {
    ByteBuffer reply = ByteBuffer.allocate(1 + 2 * Long.BYTES * entries.size()).put(OK);
    entries.forEach(entry -> reply.putLong(entry.step()).putLong(entry.tag()));
    return reply.array();
  }

  private static byte[] refusal(byte status, Throwable cause) {
    Throwable first =
        cause instanceof GradringException
            ? Objects.requireNonNullElse(cause.getCause(), cause)
            : cause;
    byte[] reason =
        Objects.requireNonNullElse(first.getMessage(), first.toString())
            .getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocate(1 + reason.length).put(status).put(reason).array();
  }
}
