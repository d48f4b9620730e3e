package io.gradring.ml.family.kmeans;

import io.gradring.DataType;
import io.gradring.Tensor;
import io.gradring.codec.RecordCodec;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.ScratchTensor;
import io.gradring.ml.rows.Tensors;
import io.gradring.ml.rows.sparse.RowBatch;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import org.apache.spark.ml.linalg.Vector;
import org.jspecify.annotations.Nullable;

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

    /** A later ticket cannot be among the earliest. */
    double deadline() {
      return tickets.size() < wanted ? Double.POSITIVE_INFINITY : tickets.last().time();
    }

    void offer(double time, long hash, long place) {
      if (time > deadline()) {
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
  private final ScratchTensor timeMemory;
  private final Set<Long> drawn = new HashSet<>();

  RowSampler(Points points, SplittableRandom random) {
    this.points = points;
    this.communicator = points.communicator;
    this.random = random;
    this.hashes = communicator.privateTensor(DataType.INT64, points.count());
    this.timeMemory = communicator.newScratch();
    points.forEach(
        chunk -> {
          RowBatch rows = chunk.rows();
          communicator
              .kernels()
              .launch(
                  new StartKernels.HashRows(
                      chunk.count(),
                      points.columns,
                      rows.starts(),
                      rows.indices(),
                      rows.values(),
                      chunk.partOf(hashes)));
        });
  }

  /** Draws up to {@code wanted} rows that were not drawn before. This is a collective call. */
  List<Vector> drawEvenly(int wanted) {
    return draw(wanted, false, null);
  }

  /** The same, in proportion to the rows' weights. */
  List<Vector> drawByWeight(int wanted) {
    return draw(wanted, true, null);
  }

  /** The same, in proportion to each row's weight times its element of {@code squares}. */
  List<Vector> drawByCost(int wanted, Tensor squares) {
    return draw(wanted, true, squares);
  }

  @Override
  public void close() {
    hashes.close();
    timeMemory.close();
  }

  private List<Vector> draw(int wanted, boolean weighted, @Nullable Tensor squares) {
    long salt = random.nextLong();
    Earliest mine = new Earliest(wanted);
    points.forEach(
        chunk -> {
          Tensor times = timeMemory.of(DataType.FLOAT64, chunk.count());
          communicator
              .kernels()
              .launch(
                  new StartKernels.WaitingTimes(
                      chunk.count(),
                      chunk.partOf(hashes),
                      salt,
                      weighted ? chunk.rows().weights() : null,
                      squares == null ? null : chunk.partOf(squares),
                      times));
          for (int row = 0; row < chunk.count(); row += Points.ROWS_ON_HEAP) {
            int count = Math.min(Points.ROWS_ON_HEAP, chunk.count() - row);
            offer(Tensors.toDoubles(times.slice(row, count)), chunk.first() + row, mine);
          }
        });
    return earliestOfAllRanks(mine, wanted);
  }

  private void offer(double[] times, long firstRow, Earliest earliest) {
    long[] ofRows = new long[times.length];
    hashes.slice(firstRow, times.length).copyTo(ofRows);
    double deadline = earliest.deadline();
    for (int i = 0; i < times.length; i++) {
      if (times[i] >= 0 && times[i] <= deadline && !drawn.contains(ofRows[i])) {
        earliest.offer(times[i], ofRows[i], firstRow + i);
        deadline = earliest.deadline();
      }
    }
  }

  private List<Vector> earliestOfAllRanks(Earliest mine, int wanted) {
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

  /** Sends bytes, which either of Spark's serializers takes with no registration. */
  private <R extends Record> List<R> gather(R mine, Class<R> type) {
    return communicator.allGatherObject(RecordCodec.encode(mine)).stream()
        .map(bytes -> RecordCodec.decode(bytes, type))
        .toList();
  }
}
