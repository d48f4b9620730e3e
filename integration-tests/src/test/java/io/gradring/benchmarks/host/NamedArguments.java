package io.gradring.benchmarks.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A benchmark's arguments of the form NAME=VALUE. */
final class NamedArguments {
  private final Map<String, String> values;

  /** Refuses a name that has no default. */
  NamedArguments(List<String> arguments, Map<String, String> defaults) {
    values = new HashMap<>(defaults);
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      if (parts.length < 2 || values.replace(parts[0], parts[1]) == null) {
        throw unknown(argument);
      }
    }
  }

  String text(String name) {
    return values.get(name);
  }

  int integer(String name) {
    return Integer.parseInt(text(name));
  }

  List<String> words(String name) {
    return text(name).isEmpty() ? List.of() : List.of(text(name).split(",", -1));
  }

  /** Refuses a word that is not among the {@code known}, which have commas between them too. */
  List<String> words(String name, String known) {
    if (!List.of(known.split(",", -1)).containsAll(words(name))) {
      throw unknown(text(name));
    }
    return words(name);
  }

  private static IllegalArgumentException unknown(String argument) {
    return new IllegalArgumentException(
        "Cannot read '" + argument + "'. The head of bin/benchmark lists the arguments");
  }
}
