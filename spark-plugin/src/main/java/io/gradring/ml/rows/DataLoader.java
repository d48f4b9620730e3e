package io.gradring.ml.rows;

import io.gradring.Op;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.checkpoint.FitIdentity;
import io.gradring.ml.checkpoint.RowChecksum;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.rows.input.HeapBlock;
import io.gradring.ml.rows.input.InputSpec;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a rank's blocks into a {@link RowStore}, and agrees with the others on the summary of any
 * of their groups.
 */
public final class DataLoader {
  /** Refuses vectors of a size, before anything of that size is allocated. */
  public interface SizeCheck {
    void check(int columns) throws BadInputException;
  }

  private final InternalCommunicator communicator;
  private final InputSpec input;
  private final boolean needsMoments;
  private final boolean checksummed;
  private final List<GroupSums> sums;
  private int columns = -1;
  private int knownClasses;

  public DataLoader(
      InternalCommunicator communicator,
      InputSpec input,
      boolean needsMoments,
      boolean checksummed) {
    this.communicator = communicator;
    this.input = input;
    this.needsMoments = needsMoments;
    this.checksummed = checksummed;
    this.sums =
        Stream.generate(() -> new GroupSums(input.classes() > 0, this.needsMoments, checksummed))
            .limit(input.groups().count())
            .toList();
  }

  /** Makes the summaries have so many classes, also if the last have no rows. */
  public void expectClasses(int classes) throws BadInputException {
    if (input.classes() > 0 && classes > input.classes()) {
      throw new BadInputException(
          "the column '%s' has %d classes, but %s"
              .formatted(input.label(), classes, input.labels().limit()));
    }
    knownClasses = input.classes() > 0 ? classes : 0;
  }

  /** This is a collective call. */
  public void read(Iterator<Object[]> blocks, SizeCheck sizeCheck, RowStore rows)
      throws BadInputException {
    // A dense and a sparse one for each group.
    int groups = input.groups().stored();
    List<BlockJoiner> joiners =
        Stream.generate(
                () -> new BlockJoiner(communicator.memoryLimits(), rows, input.groups().count()))
            .limit(2L * groups)
            .toList();
    String problem = "";
    try {
      while (blocks.hasNext()) {
        for (HeapBlock block : HeapBlock.fromArrays(blocks.next())) {
          checkSize(block.columns(), sizeCheck);
          int classes = 0;
          if (block.group() < sums.size()) {
            sums.get(block.group()).add(block);
            classes = sums.get(block.group()).classWeights.length;
          }
          joiners.get(block.group() + (block.isSparse() ? groups : 0)).add(block, classes);
        }
      }
      joiners.forEach(BlockJoiner::flush);
    } catch (BadInputException bad) {
      problem = String.valueOf(bad.getMessage());
    }
    BadInputException.agree(communicator, problem);
    agreeOnColumns();
  }

  /** Refuses groups that have no weight. This is a collective call. */
  public DataSummary summariseForTraining(IntPredicate groups) throws BadInputException {
    DataSummary summary = summarise(groups);
    if (summary.rows() == 0 && input.groups().count() > 1) {
      throw new BadInputException(
          "no rows are left to train on, once those for validation are set aside");
    } else if (summary.weight() == 0 || Double.isInfinite(summary.weight())) {
      throw new BadInputException(
          "the weights in the column '%s' add up to %s"
              .formatted(input.weight(), summary.weight()));
    }
    return summary;
  }

  /** This is a collective call. */
  public DataSummary summarise(IntPredicate groups) {
    List<GroupSums> parts =
        IntStream.range(0, sums.size()).filter(groups).mapToObj(sums::get).toList();
    int[] classes = {
      parts.stream().mapToInt(part -> part.classWeights.length).reduce(knownClasses, Math::max)
    };
    communicator.allReduce(classes, Op.MAX);
    long[] rows = {parts.stream().mapToLong(part -> part.rows).sum()};
    communicator.allReduce(rows, Op.SUM);
    double[] weights = new double[classes[0] + 1];
    for (GroupSums part : parts) {
      for (int label = 0; label < part.classWeights.length; label++) {
        weights[label] += part.classWeights[label];
      }
      weights[classes[0]] += part.weight;
    }
    communicator.allReduce(weights, Op.SUM);
    return new DataSummary(
        columns,
        rows[0],
        weights[classes[0]],
        Arrays.copyOf(weights, classes[0]),
        checksummed
            ? RowChecksum.merge(
                communicator, present(parts, part -> part.checksum), rows[0], columns)
            : FitIdentity.NONE,
        needsMoments
            ? MomentSums.merge(communicator, columns, present(parts, part -> part.features))
            : ColumnMoments.NONE,
        input.classes() > 0
            ? ColumnMoments.NONE
            : MomentSums.merge(communicator, 1, present(parts, part -> part.labels)));
  }

  private static <T> List<T> present(
      List<GroupSums> parts, Function<GroupSums, @Nullable T> field) {
    return parts.stream().flatMap(part -> Stream.ofNullable(field.apply(part))).toList();
  }

  private void checkSize(int size, SizeCheck sizeCheck) throws BadInputException {
    if (columns < 0) {
      if (size > DataSummary.MAX_COEFFICIENTS) {
        throw new BadInputException(
            "the column '%s' has vectors of size %d. It may be at most %d"
                .formatted(input.features(), size, DataSummary.MAX_COEFFICIENTS));
      }
      sizeCheck.check(size);
    } else if (columns != size) {
      throw BadInputException.mixedSizes(input, columns, size);
    }
    columns = size;
  }

  private void agreeOnColumns() throws BadInputException {
    int[] most = {columns, columns < 0 ? Integer.MIN_VALUE : -columns};
    communicator.allReduce(most, Op.MAX);
    if (most[0] < 0) {
      throw new BadInputException(
          "the column '" + input.features() + "' has no rows: the data is empty");
    } else if (most[0] != -most[1]) {
      throw BadInputException.mixedSizes(input, -most[1], most[0]);
    }
    columns = most[0];
  }
}
