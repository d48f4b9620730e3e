package io.gradring.cli;

import static io.gradring.cli.Flags.execute;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.cli.train.IdxFiles;
import io.gradring.testing.Command;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The commands in this JVM, on a local master. */
class CommandLineIT {
  private static final String IMAGES = "train-images-idx3-ubyte.gz";

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "train --epohcs 3 | --epochs",
        "train --workers 0 | at least 1",
        "train --hidden 99999999 | lower --hidden",
        "train --learning-rate NaN | above 0",
        "train --conf spark.gradring.bakend=host | spark.gradring.backend?",
        "train --model svc --epochs 3 | --epochs does not apply to --model svc",
        "train --penalty 1 | --penalty does not apply to --model mlp",
        "train --model svc --penalty 1 --l1-ratio 1 | --l1-ratio does not apply",
        "train --label y | --label does not apply to the generated set",
        "train --data x --encoding klingon | --encoding has no 'klingon'",
        "train --model kmeans --penalty 1 | --penalty does not apply to --model kmeans",
        "train --model kmeans --k 1 | --k must be at least 2",
        "train --model glm --family poisson --link logit | takes --link log, identity, sqrt",
        "train --model glm --variance-power 1.2 | needs --family tweedie",
        "train --data x --text zip | --text needs --pipeline",
        "predict --data x --out y | --pipeline",
        "bench --op xor | --op has no 'xor'",
        "bench -b 1x | not a size",
        "bench -b 1g | above --max-bytes",
        "trian | train"
      })
  void answersWrongUsageWithStatusTwo(String line, String hint) {
    Command run = execute(line.split(" "));
    assertThat(run.status()).isEqualTo(2);
    assertThat(run.err()).contains(hint);
  }

  @Test
  void namesAMissingTruncatedOrMisnamedFile() throws IOException {
    assertFails(folder.resolve("absent"), "does not exist");
    Path data = IdxFiles.write(folder);
    byte[] whole = Files.readAllBytes(data.resolve(IMAGES));
    for (int length : new int[] {0, 5, 40, whole.length / 2, whole.length - 3}) {
      Files.write(data.resolve(IMAGES), Arrays.copyOf(whole, length));
      assertFails(data, IMAGES + " is truncated. Fetch it again");
    }
    Files.writeString(data.resolve(IMAGES), "<html>Not found</html>");
    assertFails(data, "not gzipped");
    Files.copy(
        data.resolve("t10k-images-idx3-ubyte.gz"),
        data.resolve(IMAGES),
        StandardCopyOption.REPLACE_EXISTING);
    assertFails(data, "200 images, but");
    Files.delete(data.resolve(IMAGES));
    assertFails(data, "has no " + IMAGES);
  }

  @Test
  void trainsAlikeOnUnpackedFilesAndResumesOnlyTheSameRecipe() throws IOException {
    Path data = IdxFiles.write(folder.resolve("my data"));
    String checkpoint = "--checkpoint=" + folder.resolve("checkpoints");
    JsonNode packed = onTwoWorkers("train", "--data=" + data, "--epochs=2", checkpoint).json();
    try (InputStream unpacked = new GZIPInputStream(Files.newInputStream(data.resolve(IMAGES)))) {
      Files.copy(unpacked, data.resolve("train-images.idx3-ubyte"));
    }
    Files.delete(data.resolve(IMAGES));
    assertThat(onTwoWorkers("train", "--data=" + data, "--epochs=2").json().get("loss"))
        .isEqualTo(packed.get("loss"));

    JsonNode resumed =
        execute(
                "train",
                "--master=local[3]",
                "--conf=spark.gradring.backend=host",
                "--json",
                "--data=" + data,
                "--epochs=2",
                checkpoint)
            .json();
    assertThat(resumed.get("resumedAtStep").asInt()).isEqualTo(2);
    assertThat(resumed.get("testAccuracy")).isEqualTo(packed.get("testAccuracy"));
    assertThat(resumed.get("seconds").asDouble()).isZero();
    JsonNode reseeded =
        onTwoWorkers("train", "--data=" + data, "--epochs=2", "--seed=5", checkpoint).json();
    assertThat(reseeded.get("resumedAtStep").asInt()).isZero();
    assertThat(folder.resolve("checkpoints").toFile().list()).hasSize(2);
    assertThat(onTwoWorkers("train", "--out=" + data).err()).contains("exists already");
  }

  @Test
  void fitsEachLinearModelAndSaysWhatItsFiguresAreOf() throws IOException {
    Path line = Files.writeString(folder.resolve("line.csv"), "y;x\n1;0\n2;0,5\n5;2\n7;3\n");
    // The summary that MLlib makes of a regression cannot do with required Kryo registration.
    JsonNode linear =
        execute(
                "train",
                "--master=local[2]",
                "--conf=spark.gradring.backend=host",
                "--json",
                "--model=linear",
                "--data=" + line,
                "--label=y",
                "--decimal-comma")
            .json();
    assertThat(linear.get("trainingRmse").asDouble()).isLessThan(1e-9);
    assertThat(linear.has("testRmse")).isFalse();

    Path signs = Files.writeString(folder.resolve("signs"), "+1 1:2\n-1 2:1\n+1 1:3\n-1 2:4\n");
    Path test = Files.writeString(folder.resolve("test"), "1 1:5\n-1 2:5\n1 1:4\n-1 1:6\n");
    for (String model : List.of("--model=logistic", "--model=svc")) {
      JsonNode result =
          onTwoWorkers("train", model, "--data=" + signs, "--test-data=" + test, "--penalty=0.1")
              .json();
      assertThat(result.get("classes")).extracting(JsonNode::asText).containsExactly("-1", "1");
      assertThat(result.get("testAccuracy").asDouble()).isEqualTo(0.75);
    }
    assertThat(onTwoWorkers("train", "--data=" + signs, "--label=1").err())
        .contains("--label does not apply to LIBSVM");

    Command refused =
        onTwoWorkers(
            "train",
            "--model=svc",
            "--data=" + signs,
            "--iterations=2000000",
            "--checkpoint=" + folder);
    assertThat(refused.status()).isEqualTo(1);
    assertThat(refused.err().lines())
        .last()
        .asString()
        .startsWith("gradring: Cannot fit LinearSVC");
  }

  @Test
  void benchReportsAsNcclTestsDoes() throws IOException {
    JsonNode rows =
        onTwoWorkers(
                "bench",
                "--op=all_gather",
                "--type=half",
                "-b",
                "100",
                "-e",
                "2K",
                "-f",
                "16",
                "--iters=2")
            .json()
            .get("results");
    assertThat(rows)
        .extracting(
            row -> row.get("bytes").asLong() + " " + row.get("count") + " " + row.get("wrong"))
        .containsExactly("96 24 0", "1600 400 0");
    JsonNode last = rows.get(1);
    assertThat(last.get("algbw").asDouble())
        .isEqualTo(1600 / last.get("microseconds").asDouble() / 1e3);
    assertThat(last.get("busbw").asDouble()).isEqualTo(last.get("algbw").asDouble() / 2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"--op=allreduce", "--op=reducescatter", "--array"})
  void benchTimesCallsOnARewrittenInput(String kind) throws IOException {
    JsonNode row =
        onTwoWorkers("bench", "--rewrite", kind, "-b", "4K", "-e", "4K").json().at("/results/0");
    assertThat(row.get("bytes").asLong()).isEqualTo(4096);
    assertThat(row.get("wrong").asLong()).isZero();
    assertThat(row.get("microseconds").asDouble()).isPositive();
  }

  private static void assertFails(Path data, String message) {
    Command run = onTwoWorkers("train", "--data=" + data);
    assertThat(run.status()).isEqualTo(1);
    assertThat(run.err()).contains(message).hasLineCount(1);
  }

  private static Command onTwoWorkers(String... arguments) {
    return execute(
        Stream.concat(
                Stream.of(arguments),
                Stream.of(
                    "--master=local[2]",
                    "--conf=spark.gradring.backend=host",
                    "--conf=spark.ui.enabled=false",
                    "--conf=spark.serializer=org.apache.spark.serializer.KryoSerializer",
                    "--conf=spark.kryo.registrationRequired=true",
                    "--json"))
            .toArray(String[]::new));
  }
}
