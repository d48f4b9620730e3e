package io.gradring.cli;

import io.gradring.testing.Command;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.stream.Stream;

/** The commands' own parser, for tests in other packages. */
public final class Flags {
  private Flags() {}

  /** Throws if the arguments are no command. It runs nothing. */
  public static void parse(List<String> arguments) {
    Main.parser().parseArgs(arguments.toArray(String[]::new));
  }

  /** Runs a command in this JVM. */
  public static Command execute(String... arguments) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int status = Main.execute(new PrintWriter(out, true), new PrintWriter(err, true), arguments);
    return new Command(status, out.toString(), err.toString());
  }

  /** Such as {@code train --epochs}. */
  public static Stream<String> all() {
    return Main.parser().getSubcommands().entrySet().stream()
        .flatMap(
            command ->
                command.getValue().getCommandSpec().optionsMap().keySet().stream()
                    .map(flag -> command.getKey() + " " + flag));
  }
}
