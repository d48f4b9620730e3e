package io.gradring.ml.linear;

import io.gradring.Op;
import io.gradring.Tensor;
import io.gradring.ml.data.BadInput;
import io.gradring.ml.data.Moments;
import io.gradring.ml.data.Summary;
import io.gradring.ml.solver.LineSearch;
import io.gradring.ml.solver.QuasiNewton;
import io.gradring.ml.solver.Shards;
import io.gradring.ml.solver.Task.Site;

/** A linear model's objective over a site's rows, ready to be minimised. */
final class LinearProblem {
  final Site site;
  final Coordinates space;
  final Penalty penalty;
  final Shards shards;
  final LinearObjective objective;

  LinearProblem(Site site, Coordinates space, Penalty penalty, MarginLoss loss) {
    this.site = site;
    this.space = space;
    this.penalty = penalty;
    this.shards = new Shards(site.communicator(), space.length());
    this.objective = new LinearObjective(site, shards, space, penalty, loss);
  }

  /** In the space of MLlib's iterative solvers. This is a collective call. */
  static LinearProblem of(Site site, Penalty penalty, int width, double labelScale, MarginLoss loss)
      throws BadInput {
    checkSize(site, width);
    Moments.Columns moments = site.summary().takeFeatureMoments(site.communicator());
    // A checkpoint's position must not depend on where the rows happen to lie.
    int[] renumber = {
      site.rows().canRenumberColumns() && site.journal().effort().folder() == null ? 1 : 0
    };
    site.communicator().allReduce(renumber, Op.MIN);
    int[] features =
        renumber[0] == 1
            ? Coordinates.varyingFeatures(moments, site.rows())
            : Coordinates.allFeatures(moments);
    return new LinearProblem(
        site,
        new Coordinates(moments, true, width, penalty.intercept(), labelScale, features),
        penalty,
        loss);
  }

  static void checkSize(Site site, int width) throws BadInput {
    if ((long) site.summary().columns() * width > Summary.MOST_COEFFICIENTS) {
      throw new BadInput(
          "%d features and %d classes make more than %d coefficients"
              .formatted(site.summary().columns(), width, Summary.MOST_COEFFICIENTS));
    }
  }

  LinearModel minimise(LinearModel start, LineSearch lineSearch) {
    double[] first = space.toSolver(start);
    Tensor x = shards.shard(i -> first[i]);
    Tensor l1 =
        penalty.hasL1()
            ? shards.shard(
                i -> i < space.coefficients() ? penalty.l1(space.deviations[i / space.width]) : 0)
            : null;
    new QuasiNewton(shards, objective, l1, lineSearch, site.journal()).minimise(x);
    return space.toModel(shards.gather(x));
  }
}
