package io.gradring.python.rank;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.gradring.GradringException;
import io.gradring.Progress;
import io.gradring.Tensor;
import io.gradring.comm.InternalCommunicator;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.io.IOUtils;

/** Makes a Python process's calls on its rank's communicators, one at a time. */
public final class CommandServer implements AutoCloseable {

  /** A piece that Python copies in is still in the cache when it is copied out. */
  private static final long PIECE_BYTES = 1 << 20;

  /** On a network each rank's share of a piece is a message, which must be long to hide delays. */
  private static final long SHARE_BYTES = 2 << 20;

  private static final int MAX_SHARES = 16;

  // The statuses of a reply.
  private static final int DONE = 0;
  private static final int REFUSED = 1;
  private static final int FAILED = 2;

  private static final byte[] NOTHING = {};
  private static final ObjectMapper JSON =
      JsonMapper.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();

  private record Group(int id, int rank, int size, int localRank, int localSize, long pieceBytes) {}

  private record Description(
      Group world, RankEnvironment environment, SharedBuffers.Buffer mailbox) {}

  @SuppressWarnings("ArrayRecordComponent") // Replies are never compared.
  private record Reply(int status, byte[] content) {}

  private final List<InternalCommunicator> groups = new ArrayList<>();
  private final RankEnvironment environment;
  private final Map<String, RankService> services;
  private final SharedBuffers buffers;
  private final SharedBuffers.Buffer mailboxMemory;
  private final Mailbox mailbox;
  private final Command onSocket = new Command();
  private final Command posted = new Command();
  private final ByteBuffer replyHeader = Connection.newBuffer(8);

  /** Takes over the services. */
  public CommandServer(
      InternalCommunicator world, RankEnvironment environment, Map<String, RankService> services)
      throws IOException {
    this.environment = environment;
    this.services = services;
    this.buffers = new SharedBuffers(world);
    this.mailboxMemory = buffers.allocate(Mailbox.BYTES);
    this.mailbox = new Mailbox(mailboxMemory.address());
    groups.add(world);
  }

  /** Returns when Python has gone. Between calls it runs the user's code, which has no deadline. */
  void serve(Connection python) {
    try {
      Reply toPost = new Reply(DONE, NOTHING);
      while (true) {
        mailbox.poll();
        boolean isPosted = mailbox.hasPost();
        if (!isPosted) {
          onSocket.readFrom(python);
          mailbox.clearSocketMark();
        }
        if (mailbox.hasPost()) {
          mailbox.take(posted);
          toPost = answer(posted);
          if (toPost.status() == DONE) {
            mailbox.markSuccess();
          }
        }
        if (!isPosted) {
          send(python, onSocket.kind() == Command.Kind.AWAIT ? toPost : answer(onSocket));
        }
      }
    } catch (IOException gone) {
      // Its supervisor tells why.
    }
  }

  @Override
  public void close() throws IOException {
    buffers.close();
    IOUtils.close(services.values().toArray(Closeable[]::new));
  }

  private Reply answer(Command command) {
    try {
      return new Reply(DONE, execute(command, groups.get(command.group())));
    } catch (Exception e) {
      boolean refused = e instanceof IllegalArgumentException;
      String cause = refused || e instanceof GradringException ? e.getMessage() : e.toString();
      return new Reply(refused ? REFUSED : FAILED, String.valueOf(cause).getBytes(UTF_8));
    }
  }

  private void send(Connection python, Reply reply) throws IOException {
    if (onSocket.kind() != Command.Kind.REPORT) {
      python.write(
          replyHeader.clear().putInt(reply.status()).putInt(reply.content().length).flip());
      python.write(ByteBuffer.wrap(reply.content()));
    }
  }

  private byte[] execute(Command command, InternalCommunicator comm) throws Exception {
    switch (command.kind()) {
      case ALL_REDUCE -> allReduce(command, comm);
      case ADASUM ->
          comm.adasum(command.first(comm), JSON.readValue(command.payload(), long[].class));
      case BROADCAST -> comm.broadcast(command.first(comm), command.peer());
      case REDUCE -> comm.reduce(command.first(comm), command.op(), command.peer());
      case ALL_GATHER -> comm.allGather(command.first(comm), command.second(comm));
      case REDUCE_SCATTER ->
          comm.reduceScatter(command.first(comm), command.second(comm), command.op());
      case ALL_TO_ALL -> comm.allToAll(command.first(comm), command.second(comm));
      case ALL_GATHER_V ->
          comm.allGatherV(command.first(comm), command.second(comm), counts(command)[1]);
      case ALL_TO_ALL_V -> {
        long[][] counts = counts(command);
        comm.allToAllV(command.first(comm), counts[0], command.second(comm), counts[1]);
      }
      case SEND -> comm.send(command.first(comm), command.peer());
      case RECEIVE -> comm.receive(command.first(comm), command.peer());
      case SEND_RECEIVE ->
          comm.sendReceive(
              command.first(comm), command.peer(), command.second(comm), command.source());
      case BARRIER -> comm.barrier();
      case FREE -> buffers.free(command.address());
      case REPORT -> comm.report(JSON.readValue(command.payload(), Progress.class));
      case FINISH -> {
        services.values().forEach(RankService::beforeFinish);
        comm.finish();
      }
      case REQUEST -> {
        return request(command);
      }
      default -> {
        return JSON.writeValueAsBytes(query(command, comm));
      }
    }
    return NOTHING;
  }

  private Object query(Command command, InternalCommunicator comm) throws IOException {
    return switch (command.kind()) {
      case DESCRIBE -> new Description(describe(0), environment, mailboxMemory);
      case ALLOCATE -> buffers.allocate(command.count());
      case BROADCAST_LENGTH -> comm.broadcastObject(command.count(), command.peer());
      case ALL_GATHER_LENGTHS -> comm.allGatherObject(command.count());
      case SPLIT -> add(comm.split(command.peer(), command.source()));
      case SUBGROUP -> add(comm.subgroup(JSON.readValue(command.payload(), int[].class)));
      default -> throw new AssertionError(command.kind());
    };
  }

  /**
   * A long allreduce is made in pieces on every rank, whether or not Python must copy them, and may
   * come in several commands. The first has the whole count as its second.
   */
  private void allReduce(Command command, InternalCommunicator comm) {
    long piece = pieceBytes(comm) / command.type().bytes();
    if (command.secondCount() > piece) {
      comm.agreeOnAllReduce(command.type(), command.secondCount(), command.op());
    }
    Tensor values = command.first(comm);
    for (long done = 0; done == 0 || done < values.count(); done += piece) {
      comm.allReduce(values.slice(done, Math.min(piece, values.count() - done)), command.op());
    }
  }

  /** The lengths of the parts that are sent, and of those that are received. */
  private static long[][] counts(Command command) throws IOException {
    return JSON.readValue(command.payload(), long[][].class);
  }

  /** The payload begins with the service's name, whose length is the count. */
  private byte[] request(Command command) throws Exception {
    byte[] payload = command.payload();
    int length = (int) command.count();
    return Objects.requireNonNull(services.get(new String(payload, 0, length, UTF_8)))
        .serve(Arrays.copyOfRange(payload, length, payload.length));
  }

  private Group add(InternalCommunicator comm) {
    groups.add(comm);
    return describe(groups.size() - 1);
  }

  private Group describe(int id) {
    InternalCommunicator comm = groups.get(id);
    return new Group(
        id, comm.rank(), comm.size(), comm.localRank(), comm.localSize(), pieceBytes(comm));
  }

  private static long pieceBytes(InternalCommunicator comm) {
    return comm.isInOneDomain() ? PIECE_BYTES : SHARE_BYTES * Math.min(comm.size(), MAX_SHARES);
  }
}
