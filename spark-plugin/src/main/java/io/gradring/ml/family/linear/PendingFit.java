package io.gradring.ml.family.linear;

import io.gradring.ml.solver.QuasiNewton;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A linear fit that has been set up. Unless it needs no solver, that has its first point.
 *
 * @param result to be called once the solver is done
 */
public record PendingFit<M>(@Nullable Solver solver, Supplier<M> result) {
  /** A solver, and the objective that it wants evaluated. */
  public static final class Solver {
    private final QuasiNewton method;
    private final LinearObjective objective;

    Solver(QuasiNewton method, LinearObjective objective) {
      this.method = method;
      this.objective = objective;
    }
  }

  static <M> PendingFit<M> solved(M model) {
    return new PendingFit<>(null, () -> model);
  }

  <N> PendingFit<N> then(Function<M, N> finish) {
    return new PendingFit<>(solver, () -> finish.apply(result.get()));
  }

  /** Runs the solvers in step, with one pass over their rows for all that have not yet stopped. */
  static <M> List<M> finish(List<PendingFit<M>> fits) {
    List<Solver> solvers = fits.stream().flatMap(fit -> Stream.ofNullable(fit.solver)).toList();
    List<Solver> running = new ArrayList<>(solvers);
    while (!running.isEmpty()) {
      LinearPass pass = solvers.get(0).objective.pass();
      List<QuasiNewton> methods = running.stream().map(solver -> solver.method).toList();
      pass.evaluate(
          running.stream().map(solver -> solver.objective).toList(),
          methods.stream().map(QuasiNewton::wanted).toList());
      QuasiNewton.proceed(methods, pass.sumMemory());
      running.removeIf(solver -> solver.method.isDone());
    }
    return fits.stream().map(fit -> fit.result.get()).toList();
  }
}
