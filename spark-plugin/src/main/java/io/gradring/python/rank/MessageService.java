package io.gradring.python.rank;

import io.gradring.comm.InternalCommunicator;
import io.gradring.transport.mesh.MessageRelay;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/**
 * Joins two pipes of the Python process to a {@link MessageRelay}, for PyTorch's sends and
 * receives.
 *
 * <p>The request is the process's id, the descriptor to read and the one to write.
 */
public final class MessageService implements RankService {
  private final InternalCommunicator comm;
  private @Nullable MessageRelay relay;

  public MessageService(InternalCommunicator comm) {
    this.comm = comm;
  }

  @Override
  public byte[] serve(byte[] request) throws IOException {
    if (relay != null) {
      throw new IllegalStateException("Cannot relay messages twice on rank " + comm.rank());
    }
    ByteBuffer fields = ByteBuffer.wrap(request);
    String descriptors = "/proc/" + fields.getLong() + "/fd/";
    FileChannel outgoing = FileChannel.open(Path.of(descriptors + fields.getInt()));
    try {
      Path incoming = Path.of(descriptors + fields.getInt());
      relay = comm.relayMessages(outgoing, FileChannel.open(incoming, StandardOpenOption.WRITE));
    } catch (IOException e) {
      outgoing.close();
      throw e;
    }
    return new byte[0];
  }

  @Override
  public void close() {
    if (relay != null) {
      relay.close();
    }
  }
}
