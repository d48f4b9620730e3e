package io.gradring.ml.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.sparse.RowBatch;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.function.Function;
import org.apache.spark.ml.linalg.Vector;

/**
 * Draws distinct rows from all ranks, without replacement. Each row gets an exponential waiting
 * time, and the earliest are drawn. That time comes from the seed and the row's values, so a draw
 * does not depend on the rows' order, the partitions or the workers.
 */
final class RowSampler implements AutoCloseable {
  /**
   * @param place the row's number on its rank; after the ranks have compared, that rank
   */
  private record Ticket(double time, long hash, long place) {}

  /** The earliest tickets so far, one for each hash. */
  private static final class Earliest {
    private final int wanted;
    private final TreeSet<Ticket> tickets =
        new TreeSet<>(Comparator.comparingDouble(Ticket::time).thenComparingLong(Ticket::hash));
    private final Map<Long, Ticket> byHash = new HashMap<>();

    Earliest(int wanted) {
      this.wanted = wanted;
    }

    void offer(double time, long hash, long place) {
      if (tickets.size() == wanted && time > tickets.last().time()) {
        return;
      }
      Ticket twin = byHash.get(hash);
      if (twin != null) {
        if (twin.time() <= time) {
          return;
        }
        tickets.remove(twin);
      }
      Ticket ticket = new Ticket(time, hash, place);
      tickets.add(ticket);
      byHash.put(hash, ticket);
      if (tickets.size() > wanted) {
        byHash.remove(tickets.last().hash());
        tickets.pollLast();
      }
    }
  }

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Offered(Ticket[] tickets) {}

  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Drawn(long[] hashes, Point[] rows) {}

  private final Points points;
  private final InternalCommunicator communicator;
  private final SplittableRandom random;
  private final Tensor hashes;
  private final Set<Long> drawn = new HashSet<>();

  RowSampler(Points points, SplittableRandom random) {
    this.points = points;
    this.communicator = points.communicator;
    this.random = random;
    this.hashes = communicator.privateTensor(DataType.INT64, points.count());
    points.forEach(
        batch -> {
          RowBatch rows = batch.rows();
          communicator
              .kernels()
              .launch(
                  new KMeansKernels.HashRows(
                      batch.count(),
                      points.columns,
                      rows.starts(),
                      rows.indices(),
                      rows.values(),
                      batch.partOf(hashes)));
        });
  }

  /**
   * Draws up to {@code wanted} rows that were not drawn before, in proportion to their {@code
   * chances}. This is a collective call.
   */
  List<Vector> draw(int wanted, Function<Points.Batch, double[]> chances) {
    Earliest mine = earliest(wanted, chances);
    Earliest all = new Earliest(wanted);
    List<Offered> offers = gather(new Offered(mine.tickets.toArray(Ticket[]::new)), Offered.class);
    for (int rank = 0; rank < offers.size(); rank++) {
      for (Ticket ticket : offers.get(rank).tickets()) {
        all.offer(ticket.time(), ticket.hash(), rank);
      }
    }
    List<Ticket> won =
        all.tickets.stream()
            .filter(ticket -> ticket.place() == communicator.rank())
            .map(ticket -> Objects.requireNonNull(mine.byHash.get(ticket.hash())))
            .sorted(Comparator.comparingLong(Ticket::place))
            .toList();
    Point[] rows =
        points.read(won.stream().mapToLong(Ticket::place).toArray()).toArray(Point[]::new);
    Map<Long, Vector> byHash = new HashMap<>();
    for (Drawn part :
        gather(new Drawn(won.stream().mapToLong(Ticket::hash).toArray(), rows), Drawn.class)) {
      for (int i = 0; i < part.hashes().length; i++) {
        byHash.put(part.hashes()[i], part.rows()[i].toVector(points.unit));
      }
    }
    drawn.addAll(byHash.keySet());
    return all.tickets.stream()
        .map(ticket -> Objects.requireNonNull(byHash.get(ticket.hash())))
        .toList();
  }

  @Override
  public void close() {
    hashes.close();
  }

  private Earliest earliest(int wanted, Function<Points.Batch, double[]> chances) {
    long salt = random.nextLong();
    Earliest earliest = new Earliest(wanted);
    points.forEach(
        batch -> {
          double[] rates = chances.apply(batch);
          long[] ofRows = new long[batch.count()];
          batch.partOf(hashes).copyTo(ofRows);
          for (int row = 0; row < ofRows.length; row++) {
            if (rates[row] > 0 && !drawn.contains(ofRows[row])) {
              double time = -Math.log1p(-new SplittableRandom(ofRows[row] ^ salt).nextDouble());
              earliest.offer(time / rates[row], ofRows[row], batch.first() + row);
            }
          }
        });
    return earliest;
  }

  /** As bytes, which either of Spark's serializers takes with no registration. */
  private <R extends Record> List<R> gather(R mine, Class<R> type) {
    return communicator.allGatherObject(RecordCodec.encode(mine)).stream()
        .map(bytes -> RecordCodec.decode(bytes, type))
        .toList();
  }
}
