package io.gradring.djl;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.examples.DjlFashionMnist;
import io.gradring.testing.Command;
import io.gradring.testing.Project;
import io.gradring.testing.Tools;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** The example, on two executor JVMs with the jars that the manual names. */
class DjlExampleIT {
  private static final Path FASHION_MNIST = Path.of("/usr/share/datasets/fashion-mnist");
  private static final Pattern REPORT = Pattern.compile("accuracy ([0-9.]+), .* ([0-9a-f]{64})");

  @Test
  void passesEightyEightPercentWithTheSameParametersOnBothWorkers() throws Exception {
    Tools.need();
    Torch.prepare();
    String jars =
        String.join(
            File.pathSeparator,
            Project.sparkJars(),
            Project.jar().toString(),
            Project.examples().toString(),
            Project.path("examples/target/djl") + File.separator + "*");
    Command run =
        Command.run(
            Command.java(
                jars,
                "-Dspark.master=local-cluster[2,1,1024]",
                "-Dspark.ui.enabled=false",
                "-Dspark.gradring.backend=host",
                "-Dspark.executor.extraClassPath=" + jars,
                DjlFashionMnist.class.getName(),
                FASHION_MNIST.toString()),
            Map.of("DJL_OFFLINE", "true", "OPT_OUT_TRACKING", "true"));

    List<MatchResult> ranks = REPORT.matcher(run.output()).results().toList();
    assertThat(ranks).hasSize(2);
    assertThat(Double.parseDouble(ranks.get(0).group(1))).isGreaterThan(0.88);
    assertThat(ranks.get(1).group(2)).isEqualTo(ranks.get(0).group(2));
  }
}
