package io.gradring.gradient;

import static io.gradring.gradient.Scenario.COUNT;

import io.gradring.Op;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** What a scenario should come to, with all its ranks in one loop. */
final class PlainTraining {
  final List<Step.Outcome> steps = new ArrayList<>();

  private final Scenario scenario;
  private final int size;
  private final String kind;
  private final double amount;
  private final double[][] weights;
  private final double[][] residuals;
  private final PlainOptimizer[] optimizers;
  private double[] shares;
  private int applied;

  PlainTraining(Scenario scenario, int size) {
    String[] compression = (scenario.compression() + ":0").split(":", -1);
    this.scenario = scenario;
    this.size = size;
    this.kind = compression[0];
    this.amount = Double.parseDouble(compression[1]);
    this.weights = new double[size][];
    this.residuals = new double[size][COUNT];
    this.optimizers = new PlainOptimizer[size];
    Arrays.setAll(weights, rank -> Plain.values(COUNT, 100));
    Arrays.setAll(optimizers, rank -> new PlainOptimizer(scenario.adam(), COUNT));
    IntStream.range(0, 5).forEach(this::step);
    if (kind.equals("partial")) {
      averageWeights(0, COUNT);
    }
  }

  double[] weights() {
    return weights[0];
  }

  private void step(int step) {
    double[] examples = new double[size];
    double[][] means = new double[size][COUNT];
    for (int rank = 0; rank < size; rank++) {
      int end = Math.min((step + 1) * scenario.passes(), scenario.passesOf(rank, size));
      for (int pass = step * scenario.passes(); pass < end; pass++) {
        double count = (double) scenario.examples(rank, pass);
        if (count > 0) {
          means[rank] = Plain.mix(1, means[rank], count, scenario.gradient(rank, pass, size));
          examples[rank] += count;
        }
      }
      means[rank] = Plain.times(Scenario.PRE_SCALE / Math.max(1, examples[rank]), means[rank]);
    }
    double total = Arrays.stream(examples).sum();
    if (step == Scenario.BAD_STEP || total == 0) {
      steps.add(Step.Outcome.SKIPPED);
      return;
    }
    shares = Plain.times(1 / total, examples);
    if (scenario.op() == Op.ADASUM || kind.equals("partial")) {
      stepApart(step, means);
    } else {
      stepTogether(step, means, scenario.op() == Op.SUM ? examples : shares);
    }
    steps.add(Step.Outcome.APPLIED);
    applied++;
  }

  private void stepTogether(int step, double[][] means, double[] factors) {
    double magnification = scenario.op() == Op.SUM ? 1 : size;
    double[] sum = new double[COUNT];
    for (int rank = 0; rank < size; rank++) {
      double[] owed = Plain.mix(1, residuals[rank], magnification * factors[rank], means[rank]);
      double[] sent = sent(owed);
      residuals[rank] = Plain.mix(1, owed, -1, sent);
      sum = Plain.mix(1, sum, 1 / magnification, sent);
    }
    weights[0] = Plain.mix(1, weights[0], 1, optimizers[0].update(clipped(sum), step, applied));
  }

  private void stepApart(int step, double[][] means) {
    List<double[]> updates = new ArrayList<>();
    for (int rank = 0; rank < size; rank++) {
      updates.add(
          shares[rank] == 0
              ? new double[COUNT]
              : optimizers[rank].update(clipped(means[rank]), step, applied));
    }
    if (scenario.op() == Op.ADASUM) {
      weights[0] = Plain.mix(1, weights[0], 1, Plain.adasum(updates, Scenario.COUNTS));
      return;
    }
    Arrays.setAll(weights, rank -> Plain.mix(1, weights[rank], 1, updates.get(rank)));
    int each = (int) Math.ceil(COUNT / amount);
    int first = applied % (int) amount * each;
    averageWeights(first, Math.min(COUNT, first + each));
  }

  private void averageWeights(int from, int to) {
    for (int i = from; i < to; i++) {
      double mean = 0;
      for (int rank = 0; rank < size; rank++) {
        mean += shares[rank] * weights[rank][i];
      }
      for (double[] own : weights) {
        own[i] = mean;
      }
    }
  }

  private double[] sent(double[] owed) {
    if (kind.equals("threshold")) {
      return Arrays.stream(owed).map(x -> Math.abs(x) >= amount ? (float) x : 0).toArray();
    } else if (!kind.equals("topk")) {
      return owed;
    }
    double[] sent = new double[COUNT];
    int start = 0;
    for (int count : Scenario.BUCKETS) {
      IntStream.range(start, start + count)
          .boxed()
          .sorted(Comparator.comparing(i -> -Math.abs(owed[i])))
          .limit((long) Math.ceil(amount * count))
          .forEach(i -> sent[i] = (float) owed[i]);
      start += count;
    }
    return sent;
  }

  private double[] clipped(double[] unscaled) {
    double[] gradient = Plain.times(Scenario.POST_SCALE, unscaled);
    double norm = Math.sqrt(Plain.dot(gradient, gradient));
    return scenario.clip() > 0
        ? Plain.times(Math.min(1, scenario.clip() / norm), gradient)
        : gradient;
  }
}
