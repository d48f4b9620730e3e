package io.gradring.cli;

import io.gradring.GradringException;
import io.gradring.cli.bench.BenchCommand;
import io.gradring.cli.predict.PredictCommand;
import io.gradring.cli.train.TrainCommand;
import io.gradring.gradient.Compression;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.Charset;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/** The jar's entry point. Exit status: 0 done, 1 failed, 2 wrong usage. */
@Command(
    name = "gradring",
    description = "Gradient allreduce for Apache Spark.",
    subcommands = {
      TrainCommand.class,
      PredictCommand.class,
      BenchCommand.class,
      DoctorCommand.class
    },
    versionProvider = Main.VersionProvider.class,
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    sortOptions = false,
    scope = ScopeType.INHERIT)
public final class Main {
  static final class VersionProvider implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"Gradring " + Main.class.getPackage().getImplementationVersion()};
    }
  }

  private Main() {}

  public static void main(String[] arguments) {
    int status =
        execute(
            new PrintWriter(System.out, true, Charset.defaultCharset()),
            new PrintWriter(System.err, true, Charset.defaultCharset()),
            arguments);
    // In cluster mode on YARN, any exit call counts as a failure.
    if (status != ExitCode.OK) {
      System.exit(status);
    }
  }

  static int execute(PrintWriter out, PrintWriter err, String... arguments) {
    return parser().setOut(out).setErr(err).execute(arguments);
  }

  public static CommandLine parser() {
    return new CommandLine(new Main())
        .registerConverter(Compression.class, Main::compression)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .setExpandAtFiles(false)
        .setParameterExceptionHandler(Main::explainUsage)
        .setExecutionExceptionHandler(Main::explainFailure);
  }

  private static Compression compression(String text) {
    try {
      return Compression.parse(text);
    } catch (IllegalArgumentException e) {
      throw new CommandLine.TypeConversionException(e.getMessage());
    }
  }

  private static int explainUsage(ParameterException wrong, String[] arguments) {
    CommandLine command = wrong.getCommandLine();
    command.getErr().println("gradring: " + wrong.getMessage());
    UnmatchedArgumentException.printSuggestions(wrong, command.getErr());
    command.getErr().println("See '" + command.getCommandSpec().qualifiedName() + " --help'.");
    return ExitCode.USAGE;
  }

  /**
   * Whether an estimator rejected its input. Any other IllegalArgumentException is a bug, and gets
   * a stack trace.
   */
  private static boolean isRefusedFit(Exception failure) {
    return failure instanceof IllegalArgumentException
        && String.valueOf(failure.getMessage()).startsWith("Cannot fit ");
  }

  private static int explainFailure(Exception failure, CommandLine command, ParseResult parsed) {
    if (failure instanceof GradringException
        || failure instanceof IOException
        || isRefusedFit(failure)) {
      command.getErr().println("gradring: " + failure.getMessage());
    } else {
      failure.printStackTrace(command.getErr());
    }
    return ExitCode.SOFTWARE;
  }
}
