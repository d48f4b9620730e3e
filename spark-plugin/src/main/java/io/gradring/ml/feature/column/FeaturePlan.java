package io.gradring.ml.feature.column;

import io.gradring.Communicator;
import io.gradring.ml.rows.input.BadInputException;
import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntPredicate;
import java.util.function.Predicate;

/** The steps of some feature stages, in the stages' order. A filter holds for all later steps. */
public record FeaturePlan(List<Step> steps) implements Serializable {
  /** Whether any step needs to see the rows before its stage has a model. */
  public boolean learns() {
    return steps.stream().anyMatch(Step.Fitting.class::isInstance);
  }

  public boolean filters() {
    return steps.stream().anyMatch(step -> step.output() == Step.NO_SLOT);
  }

  /** The slots that the fitting steps read, and the steps that compute {@code outputs}. */
  public Set<Integer> slotsRead(Set<Integer> outputs) {
    Set<Integer> read = new HashSet<>(outputs);
    needed(Step.Fitting.class::isInstance, outputs)
        .forEach(step -> Arrays.stream(step.inputs()).forEach(read::add));
    return read;
  }

  /**
   * Fits all steps to the rows of some groups, and returns what they learn by its slot. Steps that
   * do not depend on each other share a pass. This is a collective call.
   */
  public Fitted[] fit(Communicator communicator, RawRows rows, IntPredicate groups)
      throws BadInputException {
    RowValues row = rows.cursor().row();
    Fitted[] fitted = new Fitted[row.numbers.length];
    Map<Integer, Step.Reduction> running = new TreeMap<>();
    for (List<Step.Fitting> ready = ready(fitted); !ready.isEmpty(); ready = ready(fitted)) {
      ready.forEach(step -> running.computeIfAbsent(step.output(), slot -> step.start(row)));
      Step.RowOperation[] operations =
          needed(step -> running.containsKey(step.output()), Set.of()).stream()
              .map(
                  step ->
                      step instanceof Step.Mapping mapping
                          ? mapping.bind(row, fitted)
                          : Objects.requireNonNull(running.get(step.output())))
              .toArray(Step.RowOperation[]::new);
      BadInputException.agree(communicator, pass(rows, groups, operations));
      for (Step.Fitting step : ready) {
        Optional<Fitted> learnt =
            Objects.requireNonNull(running.get(step.output())).merge(communicator);
        if (learnt.isPresent()) {
          fitted[step.output()] = learnt.get();
          running.remove(step.output());
        }
      }
    }
    return fitted;
  }

  /** What computes {@code outputs} for the current row. */
  Step.RowOperation[] bind(RowValues row, Fitted[] fitted, Set<Integer> outputs) {
    return needed(step -> false, outputs).stream()
        .map(step -> ((Step.Mapping) step).bind(row, fitted))
        .toArray(Step.RowOperation[]::new);
  }

  /** Returns false if a filter drops the current row. */
  static boolean apply(Step.RowOperation[] operations) throws BadInputException {
    for (Step.RowOperation operation : operations) {
      if (!operation.apply()) {
        return false;
      }
    }
    return true;
  }

  /** Returns this rank's problem, or an empty text. */
  private static String pass(RawRows rows, IntPredicate groups, Step.RowOperation[] operations) {
    try {
      for (int index = 0; index < rows.batches(); index++) {
        RawBatch batch = rows.batch(index);
        for (int at = 0; at < batch.rows(); at++) {
          if (groups.test(batch.groups()[at])) {
            rows.cursor().select(batch, at);
            apply(operations);
          }
        }
      }
      return "";
    } catch (BadInputException bad) {
      return String.valueOf(bad.getMessage());
    }
  }

  /** The steps that are not fitted yet, and whose columns and earlier filters can be computed. */
  private List<Step.Fitting> ready(Fitted[] fitted) {
    List<Step.Fitting> ready = new ArrayList<>();
    Set<Integer> unknown = new HashSet<>();
    for (Step step : steps) {
      boolean computable = Arrays.stream(step.inputs()).noneMatch(unknown::contains);
      if (step instanceof Step.Fitting fitting) {
        if (fitted[step.output()] == null) {
          unknown.add(step.output());
          if (computable) {
            ready.add(fitting);
          }
        }
      } else if (!computable && step.output() == Step.NO_SLOT) {
        break;
      } else if (!computable) {
        unknown.add(step.output());
      }
    }
    return ready;
  }

  /** The wanted steps, the maps that lead to them or to {@code outputs}, and the filters before. */
  private List<Step> needed(Predicate<Step> wanted, Set<Integer> outputs) {
    Deque<Step> needed = new ArrayDeque<>();
    Set<Integer> slots = new HashSet<>(outputs);
    for (int index = steps.size() - 1; index >= 0; index--) {
      Step step = steps.get(index);
      boolean leads =
          step.output() == Step.NO_SLOT
              ? !slots.isEmpty()
              : step instanceof Step.Mapping && slots.contains(step.output());
      if (leads || wanted.test(step)) {
        needed.addFirst(step);
        Arrays.stream(step.inputs()).forEach(slots::add);
      }
    }
    return List.copyOf(needed);
  }
}
