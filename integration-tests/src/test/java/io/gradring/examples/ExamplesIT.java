package io.gradring.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.testing.Command;
import io.gradring.testing.Project;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The Java examples, through Spark's own submitter. */
@Tag("slow")
class ExamplesIT {
  @Test
  void aPipelineTellsUnseenNotesApart() {
    assertThat(submit(TextPipeline.class)).contains("[right again,1.0], [hung again,0.0]");
  }

  @Test
  void aCustomLossFindsTheRatesThatMadeItsCounts() {
    assertThat(submit(PoissonRegression.class))
        .contains("log visits = 3.0 -2.0 price +1.0 weekend");
  }

  private static String submit(Class<?> example) {
    return Command.run(
            Command.java(
                Project.sparkJars(),
                "org.apache.spark.deploy.SparkSubmit",
                "--master=local[2]",
                "--conf=spark.ui.enabled=false",
                "--jars=" + Project.jar(),
                "--class=" + example.getName(),
                Project.examples().toString()),
            Map.of())
        .output();
  }
}
