// The end of a gradient step. StepKernels.java declares each kernel.

#ifndef STEP_STATE
#define STEP_STATE
// What the device has decided of the last step. StepKernels.java has the same order.
struct step_state {
  double square, norm, factor, is_skipped, skipped_steps, mean_bias, root_square_bias;
};

// By squaring, so that every rank gets the same bits.
INLINE double whole_power(double base, i64 exponent) {
  double power = 1;
  for (; exponent > 0; exponent /= 2, base *= base) power *= exponent % 2 ? base : 1;
  return power;
}

KERNEL(decide_step, i64 one; double post_scale; double clip_norm; double beta1; double beta2;
       i64 number; struct step_state *state;) {
  EACH (i, a.one) {
    struct step_state *state = a.state;
    double norm = a.post_scale * sqrt_f64(state->square);
    i64 applied = a.number - (i64)state->skipped_steps;
    state->square = 0;
    state->norm = norm;
    state->factor = a.post_scale * (norm > a.clip_norm ? a.clip_norm / norm : 1);
    state->is_skipped = norm - norm != 0;
    state->skipped_steps += state->is_skipped;
    state->mean_bias = 1 - whole_power(a.beta1, applied);
    state->root_square_bias = sqrt_f64(1 - whole_power(a.beta2, applied));
  }
}
#endif

KERNEL(TYPED(clip), i64 n; const struct step_state *state; real *gradient;) {
  const real factor = (real)a.state->factor;
  if (a.state->is_skipped || factor == 1) return;
  EACH (i, a.n) a.gradient[i] *= factor;
}

KERNEL(TYPED(restore), i64 n; const struct step_state *state; const real *copy; real *live;) {
  if (!a.state->is_skipped) return;
  EACH (i, a.n) a.live[i] = a.copy[i];
}

KERNEL(TYPED(descend), i64 n; const struct step_state *state; double rate; const real *gradient;
       real *weights;) {
  if (a.state->is_skipped) return;
  EACH (i, a.n) a.weights[i] -= (real)a.rate * a.gradient[i];
}

// A moment that decays into the subnormal range would slow a CPU a hundredfold.
INLINE real TYPED(flush)(real moment) {
  return moment < (real)1e-30 && moment > (real)-1e-30 ? 0 : moment;
}

KERNEL(TYPED(momentum), i64 n; const struct step_state *state; double rate; double momentum; const real *gradient; real *velocity;
       real *weights;) {
  if (a.state->is_skipped) return;
  EACH (i, a.n) {
    real velocity = TYPED(flush)((real)a.momentum * a.velocity[i] + a.gradient[i]);
    a.velocity[i] = velocity;
    a.weights[i] -= (real)a.rate * velocity;
  }
}

KERNEL(TYPED(adam), i64 n; const struct step_state *state; double rate; double beta1; double beta2; double epsilon;
       const real *gradient; real *mean; real *square; real *weights;) {
  if (a.state->is_skipped) return;
  real rate = (real)(a.rate * a.state->root_square_bias / a.state->mean_bias);
  real epsilon = (real)(a.epsilon * a.state->root_square_bias);
  real new_mean = (real)(1 - a.beta1), new_square = (real)(1 - a.beta2);
  EACH (i, a.n) {
    real g = a.gradient[i];
    real mean = TYPED(flush)(a.mean[i] + new_mean * (g - a.mean[i]));
    real square = TYPED(flush)(a.square[i] + new_square * (g * g - a.square[i]));
    a.mean[i] = mean;
    a.square[i] = square;
    a.weights[i] -= rate * mean / (TYPED(sqrt)(square) + epsilon);
  }
}
