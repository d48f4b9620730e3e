package io.gradring.comm;

import static io.gradring.DataType.BFLOAT16;
import static io.gradring.DataType.FLOAT16;
import static io.gradring.DataType.FLOAT32;
import static io.gradring.DataType.FLOAT64;
import static io.gradring.DataType.INT32;
import static io.gradring.DataType.INT64;
import static io.gradring.DataType.UINT8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.gradring.Communicator;
import io.gradring.DataType;
import io.gradring.GradringException;
import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.comm.Case.Kind;
import io.gradring.testing.ranks.Ranks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What every backend and transport must do. A subclass says only how its ranks start. */
public abstract class CommunicatorContract {
  public static final List<Op> OPS = List.of(Op.SUM, Op.AVERAGE, Op.MIN, Op.MAX, Op.PRODUCT);

  protected abstract Ranks ranks();

  protected int size() {
    return 3;
  }

  /** Long enough for every pipeline to go round several times. */
  protected int longCount() {
    return 600_011;
  }

  /** The most elements that a rank's tensor of parts may have. */
  protected int maxInAllParts() {
    return Integer.MAX_VALUE;
  }

  /** The numbers of ranks that the awkward counts are tried on. */
  protected IntStream sizes() {
    return IntStream.rangeClosed(1, size());
  }

  @Test
  void reducesEveryTypeWithEveryOp() {
    int most = maxInAllParts();
    ranks()
        .check(
            size(),
            comm -> {
              for (DataType type : DataType.values()) {
                for (Op op : OPS) {
                  for (Kind kind : List.of(Kind.ALL_REDUCE, Kind.REDUCE, Kind.REDUCE_SCATTER)) {
                    new Case(kind, type, op, fit(kind, 2503, most, comm), comm.size() - 1, false, 1)
                        .check(comm);
                  }
                }
              }
            });
  }

  @Test
  void runsEveryCollectiveAtAwkwardCountsOnAnyNumberOfRanks() {
    int most = maxInAllParts();
    for (int size : sizes().toArray()) {
      ranks()
          .check(
              size,
              comm -> {
                for (Kind kind : Kind.values()) {
                  for (int count : new int[] {0, 1, 2, 9, fit(kind, 1025, most, comm)}) {
                    new Case(kind, FLOAT32, Op.SUM, count, count % comm.size(), false, 2)
                        .check(comm);
                    new Case(kind, UINT8, Op.MAX, count, 1 % comm.size(), true, 3).check(comm);
                  }
                }
              });
    }
  }

  @Test
  void runsEveryCollectiveOnLongTensors() {
    int most = maxInAllParts();
    int count = longCount();
    ranks()
        .check(
            size(),
            comm -> {
              for (Kind kind : Kind.values()) {
                new Case(kind, FLOAT32, Op.SUM, fit(kind, count, most, comm), 1, true, 4)
                    .check(comm);
              }
              new Case(Kind.ALL_REDUCE, FLOAT16, Op.AVERAGE, count, 0, true, 5).check(comm);
              new Case(Kind.ALL_REDUCE, INT64, Op.AVERAGE, count, 0, true, 6).check(comm);
            });
  }

  /** Short parts are padded, and long ones go in pairs. Some are empty. */
  @Test
  void gathersAndExchangesPartsOfUnequalLength() {
    int longest = Math.min(100_000, maxInAllParts() / size());
    ranks()
        .check(
            size(),
            comm -> {
              var internal = (InternalCommunicator) comm;
              int rank = comm.rank();
              for (int unit : new int[] {1, longest / 2}) {
                int[][] gathered = partsOf(comm, from -> part(from, 0, unit));
                Tensor whole = comm.tensor(INT32, joined(gathered).length);
                internal.allGatherV(tensorOf(comm, gathered[rank]), whole, lengths(gathered));
                assertThat(ints(whole)).isEqualTo(joined(gathered));

                Tensor inPlace = comm.tensor(INT32, whole.count());
                Tensor place =
                    inPlace.slice(
                        joined(Arrays.copyOf(gathered, rank)).length, gathered[rank].length);
                place.copyFrom(gathered[rank]);
                internal.allGatherV(place, inPlace, lengths(gathered));
                assertThat(ints(inPlace)).isEqualTo(joined(gathered));

                int[][] sent = partsOf(comm, to -> part(rank, to, unit));
                int[][] expected = partsOf(comm, from -> part(from, rank, unit));
                Tensor received = comm.tensor(INT32, joined(expected).length);
                internal.allToAllV(
                    tensorOf(comm, joined(sent)), lengths(sent), received, lengths(expected));
                assertThat(ints(received)).isEqualTo(joined(expected));
              }
            });
  }

  @Test
  void ranksThatDisagreeOnTheLengthsOfPartsFail() {
    assertThatThrownBy(
            () ->
                ranks()
                    .check(
                        size(),
                        comm -> {
                          long[] counts = new long[comm.size()];
                          Arrays.setAll(counts, rank -> rank == comm.rank() ? 1 : 2);
                          Tensor whole = comm.tensor(INT32, 2L * comm.size() - 1);
                          ((InternalCommunicator) comm)
                              .allGatherV(comm.tensor(INT32, 1), whole, counts);
                        }))
        .hasStackTraceContaining(size() > 2 ? "sends 1 elements to rank" : "INT32");
  }

  private static int[] part(int from, int to, int unit) {
    return IntStream.range(0, (from + 2 * to) % 3 * unit).map(i -> i + 7 * from - to).toArray();
  }

  private static int[][] partsOf(Communicator comm, IntFunction<int[]> ofRank) {
    return IntStream.range(0, comm.size()).mapToObj(ofRank).toArray(int[][]::new);
  }

  private static int[] joined(int[][] parts) {
    return Arrays.stream(parts).flatMapToInt(Arrays::stream).toArray();
  }

  private static long[] lengths(int[][] parts) {
    return Arrays.stream(parts).mapToLong(part -> part.length).toArray();
  }

  private static Tensor tensorOf(Communicator comm, int[] values) {
    Tensor tensor = comm.tensor(INT32, values.length);
    tensor.copyFrom(values);
    return tensor;
  }

  @Test
  void reducesAndBroadcastsArrays() {
    int count = longCount();
    ranks()
        .check(
            size(),
            comm -> {
              int n = comm.size();
              int rank = comm.rank();
              float[] floats = {rank, 0.5f};
              int[] ints = {rank == 0 ? -n - 1 : 0, rank == 0 ? 2 * n - 1 : 0};
              long[] longs = {Long.MAX_VALUE - rank};
              double[] doubles = IntStream.range(0, count).mapToDouble(i -> i + rank).toArray();
              comm.allReduce(floats, Op.MAX);
              comm.allReduce(ints, Op.AVERAGE);
              comm.allReduce(longs, Op.MIN);
              comm.allReduce(doubles, Op.SUM);
              comm.allReduce(new float[0], Op.SUM);
              assertThat(floats).containsExactly(n - 1f, 0.5f);
              assertThat(ints).as("rounded toward zero").containsExactly(-1, 1);
              assertThat(longs).containsExactly(Long.MAX_VALUE - n + 1);
              assertThat(doubles)
                  .isEqualTo(
                      IntStream.range(0, count)
                          .mapToDouble(i -> (double) n * i + n * (n - 1) / 2.0)
                          .toArray());

              int[] fromLast = IntStream.range(0, count).map(i -> i * rank).toArray();
              float[] one = {rank};
              comm.broadcast(fromLast, n - 1);
              comm.broadcast(one, 1);
              assertThat(fromLast)
                  .isEqualTo(IntStream.range(0, count).map(i -> i * (n - 1)).toArray());
              assertThat(one).containsExactly(1);
            });
  }

  @Test
  void givesEveryRankTheSameBitsInEveryRun() {
    int count = Math.min(50_000, longCount());
    Ranks.Job<double[]> job =
        comm -> {
          double[] values = new Random(comm.rank()).doubles(count).toArray();
          try (Tensor tensor = comm.tensor(FLOAT32, values.length)) {
            tensor.copyFrom(values);
            comm.allReduce(tensor.slice(0, 10), Op.SUM);
            comm.allReduce(tensor.slice(10, values.length - 10), Op.SUM);
            tensor.copyTo(values);
          }
          return values;
        };
    List<double[]> results = new ArrayList<>(ranks().run(size(), job));
    results.addAll(ranks().run(size(), job));
    assertThat(results).allSatisfy(result -> assertThat(result).isEqualTo(results.get(0)));
    assertThat(results.get(0)[0])
        .isCloseTo(
            IntStream.range(0, size()).mapToDouble(rank -> new Random(rank).nextDouble()).sum(),
            withinPercentage(2e-4));
  }

  @Test
  void sendsBetweenTwoRanksWhileOthersStandBy() {
    ranks()
        .check(
            size(),
            comm -> {
              Tensor out = filled(comm, 50_000, comm.rank() + 10);
              Tensor in = comm.tensor(INT32, 50_000);
              if (comm.rank() == 0) {
                comm.send(out, 1);
                comm.receive(in, 1);
              } else if (comm.rank() == 1) {
                comm.receive(in, 0);
                comm.send(out, 0);
              }
              comm.barrier();
              assertThat(ints(in)).containsOnly(comm.rank() < 2 ? 11 - comm.rank() : 0);
            });
  }

  @Test
  void exchangesObjectsOfAnySize() {
    ranks()
        .check(
            size(),
            comm -> {
              assertThat(comm.allGatherObject(text(comm.rank())))
                  .isEqualTo(
                      IntStream.range(0, comm.size())
                          .mapToObj(CommunicatorContract::text)
                          .toList());
              assertThat(comm.broadcastObject(comm.rank() == 1 ? List.of("a", "b") : null, 1))
                  .containsExactly("a", "b");
              assertThat(comm.<String>allGatherObject(null))
                  .hasSize(comm.size())
                  .containsOnlyNulls();
            });
  }

  @Test
  void keepsAsyncCallsInOrderWithTheRest() {
    ranks()
        .check(
            size(),
            comm -> {
              List<Tensor> tensors =
                  IntStream.range(0, 8).mapToObj(i -> filled(comm, 1 + 5000 * i, i)).toList();
              List<CompletableFuture<Void>> futures =
                  tensors.stream().map(tensor -> comm.allReduceAsync(tensor, Op.SUM)).toList();
              futures.get(6).cancel(true);
              comm.allReduce(tensors.get(7), Op.SUM);
              assertThat(futures).allMatch(CompletableFuture::isDone);
              for (int i = 0; i < 8; i++) {
                assertThat(ints(tensors.get(i)))
                    .containsOnly(i * comm.size() * (i == 7 ? comm.size() : 1));
              }
            });
  }

  /** More calls than a rank may run ahead, so it is held back too. */
  @Test
  void keepsCallsOnTheStreamInOrderWithTheRest() {
    ranks()
        .check(
            size(),
            comm -> {
              Communicator half = comm.split(comm.rank() % 2, 0);
              Tensor values = filled(comm, 3000, comm.rank() + 1);
              Tensor closed = filled(comm, 3000, 7);
              comm.allReduceOnStream(closed, Op.SUM);
              closed.close();
              Tensor reused = comm.tensor(INT32, 3000);
              comm.allReduceOnStream(values.slice(0, 0), Op.SUM);
              for (int i = 0; i < 150; i++) {
                comm.allReduceOnStream(values, i == 0 ? Op.MAX : Op.AVERAGE);
                half.allReduceOnStream(values.slice(0, 1), Op.MIN);
              }
              CompletableFuture<Void> async = comm.allReduceAsync(values, Op.SUM);
              comm.allReduceOnStream(values, Op.SUM);
              comm.allReduce(values, Op.SUM);
              comm.allReduceOnStream(values, Op.SUM);
              comm.synchronize();
              assertThat(async).isDone();
              assertThat(ints(values)).containsOnly((int) (long) Math.pow(comm.size(), 5));
              assertThat(ints(reused)).containsOnly(0);
            });
  }

  @Test
  void givesOneRankAQueuedResultWhileTheOthersWaitForIt() {
    ranks()
        .check(
            size(),
            comm -> {
              Tensor values = filled(comm, 10, 1);
              comm.allReduceOnStream(values, Op.SUM);
              int[] read = comm.rank() == 1 ? ints(values) : new int[10];
              comm.broadcast(read, 1);
              assertThat(read).containsOnly(comm.size());
            });
  }

  @Test
  void refusesQueuedCountsThatDifferSlightlyBeforeAResultIsRead() {
    assertMismatch(
        comm -> {
          Tensor values = comm.tensor(FLOAT32, 409_600);
          comm.allReduceOnStream(values, Op.SUM);
          comm.allReduceOnStream(values.slice(0, comm.rank() == 1 ? 409_598 : 409_600), Op.SUM);
          comm.allReduceOnStream(values, Op.SUM);
          values.copyTo(new float[409_600]);
          throw new AssertionError("a result reached the host");
        },
        "409598 x FLOAT32, SUM) #2",
        "409600 x FLOAT32, SUM) #2");
  }

  @Test
  void splitsByColourAndOrdersByKey() {
    int most = maxInAllParts();
    ranks()
        .check(
            size(),
            comm -> {
              Communicator half = comm.split(comm.rank() % 2, -comm.rank());
              List<Integer> members =
                  IntStream.iterate(comm.size() - 1, rank -> rank >= 0, rank -> rank - 1)
                      .filter(rank -> rank % 2 == comm.rank() % 2)
                      .boxed()
                      .toList();
              assertThat(half.rank()).isEqualTo(members.indexOf(comm.rank()));
              assertThat(half.allGatherObject(comm.rank())).isEqualTo(members);
              Tensor shared = filled(comm, 3000, 1);
              half.allReduce(shared, Op.SUM);
              comm.allReduce(shared, Op.MAX);
              assertThat(ints(shared)).containsOnly((comm.size() + 1) / 2);
              for (Kind kind : Kind.values()) {
                new Case(
                        kind,
                        FLOAT64,
                        Op.SUM,
                        fit(kind, 777, most, half),
                        1 % half.size(),
                        false,
                        7)
                    .check(half);
              }
            });
  }

  @Test
  void holdsEveryRankAtABarrier() {
    List<long[]> times =
        ranks()
            .run(
                size(),
                comm -> {
                  Thread.sleep(comm.rank() == 1 ? 100 : 0);
                  long arrived = System.currentTimeMillis();
                  comm.barrier();
                  return new long[] {arrived, System.currentTimeMillis()};
                });
    assertThat(times)
        .allSatisfy(time -> assertThat(time[1]).isGreaterThanOrEqualTo(times.get(1)[0]));
  }

  @Test
  void convertsSlicesWrapsAndClosesTensors() {
    ranks()
        .check(
            2,
            comm -> {
              Tensor tensor = comm.tensor(INT32, 6);
              assertThat(ints(tensor)).containsOnly(0);
              tensor.slice(1, 4).slice(1, 3).copyFrom(new double[] {-2.9, 1e12, 7});
              Tensor wrapped = comm.wrap(tensor.address() + 16, INT32, 2);
              comm.allReduce(wrapped, Op.SUM);
              wrapped.close();
              assertThat(ints(tensor)).containsExactly(0, 0, -2, Integer.MAX_VALUE, 14, 0);

              assertThat(throughType(comm, FLOAT16, 2049, 65_520, 1e-7f))
                  .containsExactly(2048, Float.POSITIVE_INFINITY, 0x1p-23f);
              assertThat(throughType(comm, BFLOAT16, 257, 259, -0f)).containsExactly(256, 260, -0f);

              Tensor view = tensor.slice(0, 2);
              tensor.close();
              tensor.close();
              assertThatIllegalStateException()
                  .isThrownBy(() -> ints(view))
                  .withMessageContaining("closed");
              assertThatIllegalStateException().isThrownBy(() -> comm.allReduce(tensor, Op.SUM));
              comm.barrier();
            });
  }

  @Test
  void finishesACallWhoseTensorIsClosedMeanwhile() {
    ranks()
        .check(
            2,
            comm -> {
              Tensor tensor = filled(comm, 100_000, 1);
              Thread.sleep(comm.rank() == 1 ? 50 : 0);
              CompletableFuture<Void> call = comm.allReduceAsync(tensor, Op.SUM);
              if (comm.rank() == 0) {
                tensor.close();
              }
              call.join();
              if (comm.rank() == 1) {
                assertThat(ints(tensor)).containsOnly(2);
              }
            });
  }

  @Test
  void refusesWrongArgumentsAndStaysUsable() {
    ranks()
        .check(
            2,
            comm -> {
              Tensor six = comm.tensor(INT32, 6);
              List<Runnable> wrong =
                  List.of(
                      () -> comm.tensor(INT32, -1),
                      () -> comm.tensor(INT64, Long.MAX_VALUE / 4),
                      () -> six.slice(4, 3),
                      () -> six.slice(-1, 1),
                      () -> six.slice(1, Long.MAX_VALUE),
                      () -> six.copyTo(new int[5]),
                      () -> comm.wrap(0, INT32, 1),
                      () -> comm.wrap(six.address() + 1, INT32, 1),
                      () -> comm.allReduce(six, null),
                      () -> comm.allReduce((float[]) null, Op.SUM),
                      () -> comm.allReduce((Tensor) null, Op.SUM),
                      () -> comm.allReduce(six, Op.ADASUM),
                      () -> comm.reduce(comm.tensor(FLOAT32, 1), Op.ADASUM, 0),
                      () -> comm.broadcast(six, 2),
                      () -> comm.reduce(six, Op.SUM, -1),
                      () -> comm.send(six, comm.rank()),
                      () -> comm.allGather(six, six),
                      () -> comm.allGather(six.slice(1, 3), six),
                      () -> comm.allToAll(six, six),
                      () -> comm.allToAll(six.slice(0, 3), six.slice(3, 3)),
                      () -> comm.reduceScatter(six, comm.tensor(FLOAT32, 3), Op.SUM));
              wrong.forEach(
                  call ->
                      assertThatIllegalArgumentException()
                          .isThrownBy(call::run)
                          .withMessageStartingWith("Cannot"));
              assertThatThrownBy(() -> comm.tensor(FLOAT64, 1L << 42))
                  .isInstanceOf(GradringException.class)
                  .hasMessageContainingAll("Rank " + comm.rank(), (8L << 42) + " bytes");
              new Case(Kind.ALL_REDUCE, INT32, Op.SUM, 6, 0, true, 8).check(comm);
            });
  }

  @Test
  void refusesCountsThatDifferSlightly() {
    assertMismatch(
        comm -> comm.allReduce(comm.tensor(FLOAT32, comm.rank() == 1 ? 409_598 : 409_600), Op.SUM),
        "409598 x FLOAT32",
        "409600 x FLOAT32");
  }

  @Test
  void refusesAWorkerThatReturnsEarly() {
    assertMismatch(
        comm -> {
          if (comm.rank() != 1) {
            comm.allReduce(new int[5], Op.SUM);
          }
        },
        "allReduce(5 x INT32, SUM)",
        "return from the worker");
  }

  @Test
  void refusesRanksThatAllSend() {
    assertMismatch(
        comm -> comm.send(comm.tensor(INT32, 4), comm.rank() == 0 ? 1 : 0),
        "send(4 x INT32, peer 0)",
        "send(4 x INT32, peer 1)");
  }

  protected void assertMismatch(Ranks.Check job, String... shown) {
    assertThatThrownBy(() -> ranks().check(size(), job))
        .isInstanceOf(GradringException.class)
        .hasMessageContaining("calls differ")
        .hasMessageContainingAll(shown);
  }

  public static Tensor filled(Communicator comm, int count, int value) {
    int[] values = new int[count];
    Arrays.fill(values, value);
    Tensor tensor = comm.tensor(INT32, count);
    tensor.copyFrom(values);
    return tensor;
  }

  public static int[] ints(Tensor tensor) {
    int[] values = new int[(int) tensor.count()];
    tensor.copyTo(values);
    return values;
  }

  private static int fit(Kind kind, int count, int maxInAllParts, Communicator comm) {
    return kind.hasParts() ? Math.min(count, maxInAllParts / comm.size()) : count;
  }

  private static String text(int rank) {
    return rank < 5 ? "x".repeat(40_000 * rank) : Integer.toString(rank);
  }

  private static float[] throughType(Communicator comm, DataType type, float... values) {
    Tensor tensor = comm.tensor(type, values.length);
    tensor.copyFrom(values);
    tensor.copyTo(values);
    return values;
  }
}
