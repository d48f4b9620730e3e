package io.gradring.python.driver;

import io.gradring.GradringException;
import io.gradring.ml.rows.storage.SpillFile;
import io.gradring.spark.slots.ScalaLists;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.python.PythonRDD;

/**
 * The ranks' pickled results. They come in pieces and wait in a file, so no JVM's heap holds one. A
 * task's own result would need room for several copies, on its executor and on the driver.
 */
public final class RankResults implements Closeable {
  private static final String LIMIT = "spark.driver.maxResultSize";

  private record Piece(long start, int size) {}

  private final SpillFile file =
      new SpillFile("the results", "Give the driver's spark.local.dir more room");
  private final Map<Integer, List<Piece>> pieces = new TreeMap<>();
  private final long maxBytes;
  private long announced;
  private long end;

  public RankResults(SparkConf conf) {
    maxBytes = conf.getSizeAsBytes(LIMIT, "1g");
  }

  /** Forgets what the ranks of an earlier attempt have sent. */
  public synchronized RankResults cleared() {
    pieces.clear();
    announced = 0;
    return this;
  }

  /** {@code whole} is the size of the rank's whole result. */
  synchronized void add(int rank, long whole, byte[] piece) {
    if (!pieces.containsKey(rank)) {
      announced += whole;
    }
    if (maxBytes > 0 && announced > maxBytes) {
      throw new GradringException(
          "the results have at least %d bytes, and %s allows %d. Raise it, or return less"
              .formatted(announced, LIMIT, maxBytes));
    }
    file.writer(end).accept(ByteBuffer.wrap(piece));
    pieces.computeIfAbsent(rank, first -> new ArrayList<>()).add(new Piece(end, piece.length));
    end += piece.length;
  }

  /**
   * Opens a local socket, as for {@code collect}, and returns what PySpark connects with. It gives
   * each rank's pieces, and then an empty one.
   */
  public Object[] serve() {
    return PythonRDD.serveIterator(
        ScalaLists.of(all()).iterator().map(this::read), "gradring-results");
  }

  /** Up to so many of the pieces that {@link #serve} gives, from the {@code first} on. */
  public List<byte[]> read(int first, int count) {
    return all().stream().skip(first).limit(count).map(this::read).toList();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private synchronized List<Piece> all() {
    return pieces.values().stream()
        .flatMap(ofRank -> Stream.concat(ofRank.stream(), Stream.of(new Piece(0, 0))))
        .toList();
  }

  private synchronized byte[] read(Piece piece) {
    byte[] bytes = new byte[piece.size()];
    if (bytes.length > 0) {
      file.reader(piece.start()).accept(ByteBuffer.wrap(bytes));
    }
    return bytes;
  }
}
