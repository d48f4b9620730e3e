package io.gradring.spark.doctor;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.bridge.Posix;
import io.gradring.spark.Diagnosis;
import io.gradring.spark.Gradring;
import io.gradring.testing.Command;
import io.gradring.testing.Needs;
import io.gradring.testing.gpu.Simulation;
import io.gradring.testing.spark.Sessions;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
class DoctorIT {
  /** Gives each executor a simulated NCCL of its own version. */
  public static final class UnevenNccl implements SparkPlugin {
    @Override
    public DriverPlugin driverPlugin() {
      return null;
    }

    @Override
    public ExecutorPlugin executorPlugin() {
      return new ExecutorPlugin() {
        @Override
        public void init(PluginContext context, Map<String, String> fromDriver) {
          Posix.setEnvironment("SIMULATED_NCCL_VERSION", "2220" + context.executorID());
        }
      };
    }
  }

  @Test
  void namesNoDriverNoNcclASmallDevShmAndTooFewSlots() throws IOException {
    Needs.bridge();
    List<String> line =
        Command.withMount(
            "size=64m",
            "/dev/shm",
            Command.gradring(
                "doctor",
                "--workers=3",
                "--conf=spark.master=local[2]",
                "--conf=spark.gradring.nccl.library=/none/libnccl.so.2"));
    Command doctor = Command.run(line, Map.of("LD_LIBRARY_PATH", "", "CUDA_VISIBLE_DEVICES", ""));
    assertThat(doctor.status()).isEqualTo(1);
    assertThat(doctor.out())
        .containsPattern("problem .* 2 task slots are too few for 3 workers.* Use fewer")
        .containsPattern("warning .*driver.*\\. ")
        .containsPattern("warning .*no NCCL .* Install NCCL")
        .containsPattern("warning .*/dev/shm holds 64.0 MiB.* --shm-size")
        .containsPattern("ok .* summed correctly by 2 workers on the HOST backend");
  }

  @Test
  void visitsEveryExecutorAndNamesNcclVersionsThatDiffer() throws IOException {
    Simulation.need();
    try (SparkSession spark =
        Sessions.start(Sessions.executors(2).set("spark.plugins", UnevenNccl.class.getName()))) {
      spark.conf().set("spark.gradring.backend", "nccl");
      Diagnosis uneven = Gradring.doctor(spark);
      assertThat(uneven.isHealthy()).isFalse();
      assertThat(uneven.toString())
          .contains("different NCCL versions: {2.22.0=[0], 2.22.1=[1]}")
          .containsPattern("executor 1 .* NCCL 2.22.1 at /.*libnccl.so.2")
          .containsPattern("executor 0 .* cuBLAS 12[.0-9]+ at /.*libcublas.so.12")
          .containsPattern("problem +allreduce");

      spark.conf().set("spark.gradring.backend", "host");
      assertThat(Gradring.doctor(spark).isHealthy()).isTrue();
      spark.conf().set("spark.gradring.network.interface", "none0");
      assertThat(Gradring.doctor(spark).toString())
          .containsPattern("problem +executor 1 .* no address on an interface none0");
    }
  }
}
