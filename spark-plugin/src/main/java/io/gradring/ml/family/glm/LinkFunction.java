package io.gradring.ml.family.glm;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Locale;
import org.apache.commons.math3.special.Erf;

/**
 * What turns a mean into a margin.
 *
 * @param power that of the mean, for {@link Kind#POWER}; never 0
 */
public record LinkFunction(Kind kind, double power) implements Serializable {
  /** Each has the code that glm_kernels.h gives it. */
  public enum Kind {
    POWER(0),
    LOG(1),
    LOGIT(2),
    PROBIT(3),
    CLOGLOG(4);

    public final long code;

    Kind(long code) {
      this.code = code;
    }

    static Kind of(long code) {
      return Arrays.stream(values()).filter(kind -> kind.code == code).findFirst().orElseThrow();
    }
  }

  /** Takes MLlib's name in lower case. */
  static LinkFunction named(String name) {
    return switch (name) {
      case "identity" -> ofPower(1);
      case "inverse" -> ofPower(-1);
      case "sqrt" -> ofPower(0.5);
      default -> new LinkFunction(Kind.valueOf(name.toUpperCase(Locale.ROOT)), 0);
    };
  }

  static LinkFunction ofPower(double power) {
    return power == 0 ? new LinkFunction(Kind.LOG, 0) : new LinkFunction(Kind.POWER, power);
  }

  double mean(double margin) {
    return switch (kind) {
      case POWER -> Math.pow(margin, 1 / power);
      case LOG -> Math.exp(margin);
      case LOGIT -> 1 / (1 + Math.exp(-margin));
      case PROBIT -> Erf.erfc(-margin / Math.sqrt(2)) / 2;
      case CLOGLOG -> 1 - Math.exp(-Math.exp(margin));
    };
  }

  /** The margin is not finite for a mean that the link cannot take. */
  double margin(double mean) {
    return switch (kind) {
      case POWER -> power == 1 ? mean : Math.pow(mean, power);
      case LOG -> Math.log(mean);
      case LOGIT -> Math.log(mean / (1 - mean));
      case PROBIT -> Math.sqrt(2) * Erf.erfInv(2 * mean - 1);
      case CLOGLOG -> Math.log(-Math.log1p(-mean));
    };
  }
}
