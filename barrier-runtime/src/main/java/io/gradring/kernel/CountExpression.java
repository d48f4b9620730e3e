package io.gradring.kernel;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** The count of an {@link Operand}: a sum of products of numbers and of a launch's arguments. */
final class CountExpression {
  /** A number times the arguments at these places. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Term(long number, int[] places) {}

  private final Term[] terms;

  /** {@code names} has each argument's name at its place, if it is a whole number. */
  CountExpression(String text, List<String> names) {
    terms = Arrays.stream(text.split(" \\+ ")).map(term -> parse(term, names)).toArray(Term[]::new);
  }

  long evaluate(long[] words) {
    long sum = 0;
    for (Term term : terms) {
      long product = term.number();
      for (int place : term.places()) {
        product *= words[place];
      }
      sum += product;
    }
    return sum;
  }

  private static Term parse(String term, List<String> names) {
    long number = 1;
    IntStream.Builder places = IntStream.builder();
    for (String factor : term.split(" \\* ", -1)) {
      if (names.contains(factor)) {
        places.add(names.indexOf(factor));
      } else if (factor.matches("\\d+")) {
        number *= Long.parseLong(factor);
      } else {
        throw new IllegalArgumentException(
            "its count names '" + factor + "', which is no long argument");
      }
    }
    return new Term(number, places.build().toArray());
  }
}
