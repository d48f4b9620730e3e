package io.gradring.python.rows;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.rows.storage.SpillFile;
import io.gradring.python.rank.RankService;
import io.gradring.python.rows.RowFile.Place;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.commons.io.IOUtils;
import org.apache.spark.sql.types.StructType;

/**
 * The JVM's side of {@code _rows/storage.py}. A request is a command's byte, the number of a file
 * as a big-endian int, and then JSON, or for {@code APPEND} a batch. The first files are those of
 * the inputs, in their order.
 */
public final class RowService implements RankService {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** In the order of Python's {@code _Command}. */
  private enum Command {
    /** Takes the path of the next file. Under encryption it gives one. */
    OPEN,
    /** Takes which inputs will be dealt. Gives what was written of each. It is collective. */
    LOAD,
    /** Takes an input and its {@link Deal}, and gives the batches' places. It is collective. */
    DEAL,
    /** Takes the places of batches to decrypt. */
    FETCH,
    /** Takes a batch from another rank. */
    APPEND
  }

  private final InternalCommunicator communicator;
  private final Iterator<byte[]> blocks;
  private final List<StructType> schemas;
  private final List<RowFile> files = new ArrayList<>();
  private final List<RankInput> inputs = new ArrayList<>();

  /** The blocks are those of a {@link DataFrameInput}, and the schemas its inputs'. */
  public RowService(
      InternalCommunicator communicator, Iterator<byte[]> blocks, List<StructType> schemas) {
    this.communicator = communicator;
    this.blocks = blocks;
    this.schemas = schemas;
  }

  @Override
  public byte[] serve(byte[] bytes) throws IOException {
    ByteBuffer request = ByteBuffer.wrap(bytes);
    Command command = Command.values()[request.get()];
    int file = request.getInt();
    return JSON.writeValueAsBytes(
        switch (command) {
          case OPEN -> open(read(request, String.class));
          case LOAD -> load(read(request, boolean[].class));
          case DEAL -> {
            JsonNode arguments = read(request, JsonNode.class);
            Deal deal = JSON.treeToValue(arguments.get("deal"), Deal.class);
            yield inputs
                .get(arguments.get("input").asInt())
                .deal(communicator, deal, files.get(file));
          }
          case FETCH -> {
            files.get(file).decrypt(List.of(read(request, Place[].class)));
            yield "";
          }
          case APPEND -> files.get(file).append(request);
        });
  }

  @Override
  public void close() throws IOException {
    inputs.forEach(RankInput::close);
    IOUtils.close(files.toArray(Closeable[]::new));
  }

  private static <V> V read(ByteBuffer json, Class<V> type) throws IOException {
    return JSON.readValue(
        json.array(), json.arrayOffset() + json.position(), json.remaining(), type);
  }

  private String open(String path) throws IOException {
    RowFile file = SpillFile.isEncrypted() ? RowFile.encrypted() : RowFile.plain(Path.of(path));
    files.add(file);
    return file.path().toString();
  }

  private List<RankInput.Loaded> load(boolean[] isDealt) throws IOException {
    for (StructType schema : schemas) {
      inputs.add(new RankInput(schema, files.get(inputs.size())));
    }
    try (RowExchange exchange = new RowExchange(communicator, (sender, rows) -> sort(rows))) {
      while (blocks.hasNext()) {
        byte[] block = blocks.next();
        Frames.Reader rows = new Frames.Reader(block);
        boolean hasRow = rows.advance();
        int input = rows.input();
        inputs.get(input).write(block);
        for (; hasRow && isDealt[input]; hasRow = rows.advance()) {
          int rank = HashSorter.rangeOf(rows.hash(), communicator.size());
          rows.copyTo(exchange.to(rank, rows.rowBytes()));
        }
      }
      exchange.finish();
    }
    return inputs.stream().map(RankInput::loaded).toList();
  }

  private void sort(Frames.Reader rows) {
    while (rows.advance()) {
      inputs.get(rows.input()).sort(rows);
    }
  }
}
