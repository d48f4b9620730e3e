package io.gradring.benchmarks.gpu;

import static io.gradring.benchmarks.gpu.GpuBenchmark.GRADRING;
import static io.gradring.benchmarks.gpu.GpuBenchmark.SIMULATED;

import io.gradring.benchmarks.Table;
import io.gradring.benchmarks.gpu.ResidentFits.Timed;
import io.gradring.comm.InternalCommunicator;
import io.gradring.ml.GeneralizedLinearRegression;
import io.gradring.ml.family.glm.GlmKind;
import io.gradring.ml.family.glm.GlmSolution;
import io.gradring.ml.family.glm.GlmTask;
import io.gradring.ml.family.linear.Bounds;
import io.gradring.ml.family.linear.LinearSolution;
import io.gradring.ml.family.linear.LogisticSolution;
import io.gradring.ml.family.linear.LogisticTask;
import io.gradring.ml.family.linear.Penalty;
import io.gradring.ml.rows.input.BadInputException;
import io.gradring.ml.run.task.FitTask;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.ArrayUtils;

/** Whole fits of linear models on rows that stay on one GPU, beside PyTorch. */
final class LinearFitComparison {
  private static final int GLM_ITERATIONS = 6;

  /** PyTorch's L-BFGS stops as soon as it passes the check. Gradring keeps its default. */
  private static final double MAX_GRADIENT = 1e-5;

  private static final List<Double> REG_PARAMS =
      DoubleStream.iterate(1e-4, last -> last * 3).limit(8).boxed().toList();

  private LinearFitComparison() {}

  static void glm(InternalCommunicator comm) throws IOException, BadInputException {
    GeneralizedLinearRegression poisson = new GeneralizedLinearRegression();
    poisson.setFamily("poisson");
    List<FitTask<GlmSolution>> task = List.of(new GlmTask(GlmKind.of(poisson), 0, true, "label"));
    Table table = new Table();
    try (TorchPeer torch = new TorchPeer()) {
      for (GeneratedRows rows : shapes()) {
        LikelihoodProblem problem = LikelihoodProblem.poisson(rows, MAX_GRADIENT);
        try (ResidentFits fits = new ResidentFits(comm, rows, 0, task.get(0))) {
          Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
          contenders.put(GRADRING, () -> checked(problem, fits.fit(task, GLM_ITERATIONS, 0)));
          if (torch.isPresent()) {
            torch.send(rows);
            torch.ask("poisson", rows.repeats());
            contenders.put(
                "PyTorch", () -> checked(problem, "PyTorch", torch.ask("run", GLM_ITERATIONS)));
          }
          GpuBenchmark.measure(table, rows.shape(), contenders);
        }
      }
    }
    GpuBenchmark.show(
        table.ratio("PyTorch", GRADRING),
        "ms a fit",
        "Poisson regression in float64: the start, %d iterations and the standard errors."
            .formatted(GLM_ITERATIONS));
  }

  static void tuning(InternalCommunicator comm) throws IOException, BadInputException {
    List<FitTask<LogisticSolution>> tasks =
        REG_PARAMS.stream()
            .map(regParam -> new Penalty(regParam, 0, false, true))
            .<FitTask<LogisticSolution>>map(
                penalty -> new LogisticTask(penalty, "binomial", 0, 0, null, Bounds.NONE))
            .toList();
    List<String> ways = List.of("together", "apart");
    Table table = new Table();
    try (TorchPeer torch = new TorchPeer()) {
      for (GeneratedRows rows : shapes()) {
        LikelihoodProblem problem = LikelihoodProblem.logistic(rows, REG_PARAMS, MAX_GRADIENT);
        try (ResidentFits fits = new ResidentFits(comm, rows, 2, tasks.get(0))) {
          Map<String, DoubleSupplier> contenders = new LinkedHashMap<>();
          contenders.put(GRADRING, () -> checked(problem, fits.fit(tasks, 100, 1e-6)));
          if (torch.isPresent()) {
            torch.send(rows);
            torch.ask(
                Stream.concat(Stream.of("tuning", rows.repeats()), REG_PARAMS.stream()).toArray());
            for (String way : ways) {
              String name = "PyTorch, " + way;
              contenders.put(
                  name, () -> checked(problem, name, torch.ask("run", way, MAX_GRADIENT)));
            }
          }
          GpuBenchmark.measure(table, rows.shape(), contenders);
        }
      }
    }
    ways.forEach(way -> table.ratio("PyTorch, " + way, GRADRING));
    GpuBenchmark.show(
        table,
        "ms for all settings",
        ("One fold's fits of logistic regression in float64, for %d values of regParam, without"
                + " the scoring. PyTorch runs L-BFGS on all settings together, and on each apart.")
            .formatted(REG_PARAMS.size()));
  }

  private static List<GeneratedRows> shapes() {
    return SIMULATED
        ? List.of(GeneratedRows.noise(12, 512, 2))
        : List.of(GeneratedRows.noise(100, 1 << 14, 128), GeneratedRows.noise(1000, 1 << 14, 16));
  }

  private static double checked(LikelihoodProblem problem, Timed<? extends LinearSolution> fit) {
    problem.check(
        GRADRING,
        fit.models().stream()
            .map(LinearSolution::linear)
            .map(model -> ArrayUtils.addAll(model.coefficients(), model.intercepts()))
            .flatMapToDouble(Arrays::stream)
            .toArray());
    return 1e3 * fit.seconds();
  }

  /** The peer answers with its seconds, and then its models. */
  private static double checked(LikelihoodProblem problem, String who, double[] answer) {
    problem.check(who, Arrays.copyOfRange(answer, 1, answer.length));
    return 1e3 * answer[0];
  }
}
