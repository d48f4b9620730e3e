// Generalized linear models, in float64 alone. GlmKernels.java declares each kernel.
#pragma once

#include "numbers.h"

// The codes of Link.Kind.
enum { POWER_LINK, LOG_LINK, LOGIT_LINK, PROBIT_LINK, CLOGLOG_LINK };

// The margin at which a probit's mean is as near to 1 as it may get.
#define MAX_PROBIT 8.209536151601387

INLINE double clamped(double x, double least, double most) {
  x = x < least ? least : x;
  return x > most ? most : x;
}

// What a negative base makes of its magnitude's power.
INLINE double sign_of_power(double exponent) {
  i64 whole = (i64)clamped(exponent, -0x1p53, 0x1p53);
  return (double)whole != exponent ? __builtin_nan("") : whole & 1 ? -1 : 1;
}

// `sign` is sign_of_power(exponent), which a caller takes out of its loop.
INLINE double real_power(double base, double exponent, double sign) {
  double magnitude = exp_f64(exponent * log_f64(__builtin_fabs(base)));
  double at_zero = exponent > 0 ? 0 : __builtin_inf();
  return base == 0 ? at_zero : magnitude * (base < 0 ? sign : 1);
}

INLINE double normal_density(double x) { return 0.3989422804014327 * exp_f64(-0.5 * x * x); }

// A power series in the middle, and Laplace's continued fraction in the tails.
INLINE double normal_distribution(double x) {
  double distance = clamped(__builtin_fabs(x), 0, 37), series = 1, above = distance, below = 1;
  _Pragma("GCC unroll 48") for (int k = 48; k > 0; k--) {
    series = 1 + x * x * (1.0 / (2 * k + 1)) * series;
    double next = distance * above + k * below;
    below = above;
    above = next;
  }
  double density = normal_density(distance), tail = density * below / above;
  return distance < 3 ? 0.5 + density * x * series : x < 0 ? tail : 1 - tail;
}

INLINE double times_log_ratio(double y, double mean) { return y > 0 ? y * log_f64(y / mean) : 0; }

// In these kernels each case has a loop of its own, so that it vectorises.

KERNEL(link_means, i64 n; i64 link; double power; double least; double most; const double *margins;
       double *means;) {
#define MEANS(mean)                              \
  EACH (i, a.n) {                                \
    double margin = a.margins[i];                \
    a.means[i] = clamped(mean, a.least, a.most); \
  }
  if (a.link == LOG_LINK) {
    MEANS(exp_f64(margin))
  } else if (a.link == LOGIT_LINK) {
    MEANS(1 / (1 + exp_f64(-margin)))
  } else if (a.link == PROBIT_LINK) {
    MEANS(normal_distribution(margin))
  } else if (a.link == CLOGLOG_LINK) {
    MEANS(1 - exp_f64(-exp_f64(margin)))
  } else if (a.power == 1) {
    MEANS(margin)
  } else if (a.power == -1) {
    MEANS(1 / margin)
  } else {
    const double exponent = 1 / a.power, sign = sign_of_power(exponent);
    MEANS(real_power(margin, exponent, sign))
  }
#undef MEANS
}

KERNEL(link_slopes, i64 n; i64 link; double power; const double *margins; const double *means;
       double *slopes;) {
#define SLOPES(slope) \
  EACH (i, a.n) a.slopes[i] = (slope);
  if (a.link == LOG_LINK) {
    SLOPES(1 / a.means[i])
  } else if (a.link == LOGIT_LINK) {
    SLOPES(1 / (a.means[i] * (1 - a.means[i])))
  } else if (a.link == PROBIT_LINK) {
    SLOPES(1 / normal_density(clamped(a.margins[i], -MAX_PROBIT, MAX_PROBIT)))
  } else if (a.link == CLOGLOG_LINK) {
    SLOPES(1 / ((a.means[i] - 1) * log_of_complement(a.means[i])))
  } else if (a.power == 1) {
    SLOPES(1)
  } else {
    const double sign = sign_of_power(a.power - 1);
    SLOPES(a.power * real_power(a.means[i], a.power - 1, sign))
  }
#undef SLOPES
}

KERNEL(reweigh, i64 n; i64 binomial; double power; const double *labels; const double *weights;
       const double *means; const double *slopes; double *responses; double *working_weights;
       double *deviance;) {
  double sum = 0;
  // `variance` comes first, as the half deviance may use it.
#define REWEIGH(of_mean, half_deviance)                                                    \
  SUMMING(sum)                                                                             \
  EACH (i, a.n) {                                                                          \
    double y = a.labels[i], weight = a.weights[i], mean = a.means[i], slope = a.slopes[i]; \
    double variance = (of_mean);                                                           \
    sum += 2 * weight * (half_deviance);                                                   \
    a.responses[i] += (y - mean) * slope;                                                  \
    a.working_weights[i] = weight / (slope * slope * variance);                            \
  }
  if (a.binomial) {
    REWEIGH(mean * (1 - mean), times_log_ratio(y, mean) + times_log_ratio(1 - y, 1 - mean))
  } else if (a.power == 0) {
    REWEIGH(1, 0.5 * (y - mean) * (y - mean))
  } else if (a.power == 1) {
    REWEIGH(mean, times_log_ratio(y, mean) - (y - mean))
  } else if (a.power == 2) {
    REWEIGH(mean * mean, (y - mean) / mean - log_f64(y / mean))
  } else {
    const double first = 1 / (1 - a.power), second = 1 / (2 - a.power);
    REWEIGH(real_power(mean, a.power, 1), real_power(y, 2 - a.power, 1) * first * second +
                                              (mean * second - y * first) * mean / variance)
  }
#undef REWEIGH
  add_to_totals(a.deviance, &sum, 1);
}

// A row's observed information may be below 0 where the deviance is not convex.
#define MIN_INFORMATION 1e-3

KERNEL(observe_information, i64 n; i64 binomial; double power; i64 link; double link_power;
       const double *labels; const double *margins; const double *means; const double *slopes;
       double *responses; double *weights;) {
  EACH (i, a.n) {
    const double mean = a.means[i], slope = a.slopes[i], residual = a.labels[i] - mean;
    const double of_binomial = (1 - 2 * mean) / (mean * (1 - mean));
    const double of_variance = a.binomial ? of_binomial : a.power == 0 ? 0 : a.power / mean;
    const double of_slope = a.link == LOGIT_LINK     ? -of_binomial
                            : a.link == PROBIT_LINK  ? a.margins[i] * slope
                            : a.link == CLOGLOG_LINK ? 1 / (1 - mean) - slope
                                                     : (a.link_power - 1) / mean;
    const double exact = 1 + residual * (of_variance + of_slope);
    const double ratio = exact < MIN_INFORMATION ? MIN_INFORMATION : exact;
    a.responses[i] += residual * slope / ratio;
    a.weights[i] *= ratio;
  }
}

KERNEL(weighted_design, i64 rows; i64 columns; const double *x; const double *centres;
       const double *weights; const double *responses; double *design;) {
  EACH_MATRIX_ROW (r, a.rows, a.columns) {
    const double root = sqrt_f64(a.weights[r]), *__restrict x = a.x + r * a.columns;
    double *__restrict row = a.design + r * (a.columns + 2);
    EACH_MATRIX_COLUMN (c, a.columns) row[c] = root * (x[c] - a.centres[c]);
    if (LANE(row_threads(a.columns)) == 0) {
      row[a.columns] = root;
      row[a.columns + 1] = root * a.responses[r];
    }
  }
}

#undef MAX_PROBIT
#undef MIN_INFORMATION
