package io.gradring.examples;

import ai.djl.Model;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.Blocks;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.convolutional.Conv2d;
import ai.djl.nn.core.Linear;
import ai.djl.nn.norm.BatchNorm;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingConfig;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.evaluator.Accuracy;
import ai.djl.training.listener.EvaluatorTrainingListener;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import io.gradring.Communicator;
import io.gradring.djl.GradringDjl;
import io.gradring.spark.Gradring;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Locale;
import java.util.zip.GZIPInputStream;
import org.apache.spark.sql.SparkSession;

/**
 * Trains a convolutional network with Deep Java Library. Its argument is a folder, on every
 * executor's host, with Fashion-MNIST's four gzipped IDX files.
 */
public final class DjlFashionMnist {
  private static final int EPOCHS = 2;
  private static final int BATCH = 64;
  private static final int PIXELS = 28 * 28;

  static {
    // Runs in every JVM before DJL starts, to turn off its downloads and telemetry.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    // A worker has one core.
    System.getProperties().putIfAbsent("ai.djl.pytorch.num_threads", "1");
  }

  private DjlFashionMnist() {}

  public static void main(String[] arguments) throws IOException {
    String folder = arguments.length > 0 ? arguments[0] : "/usr/share/datasets/fashion-mnist";
    try (SparkSession spark = SparkSession.builder().appName("DjlFashionMnist").getOrCreate()) {
      Gradring.on(spark).run((comm, none) -> train(comm, folder)).forEach(System.out::println);
    }
  }

  private static String train(Communicator comm, String folder) throws Exception {
    try (Model model = Model.newInstance("fashion")) {
      model.setBlock(network());
      ArrayDataset mine = read(model.getNDManager(), folder + "/train", comm.rank(), comm.size());
      ArrayDataset test = read(model.getNDManager(), folder + "/t10k", 0, 1);
      int steps = EPOCHS * (60_000 / comm.size() / BATCH + 1);

      try (Trainer trainer = GradringDjl.newTrainer(comm, model, config(steps))) {
        trainer.initialize(new Shape(BATCH, 1, 28, 28));
        EasyTrain.fit(trainer, EPOCHS, mine, test);

        ByteArrayOutputStream saved = new ByteArrayOutputStream();
        model.getBlock().saveParameters(new DataOutputStream(saved));
        return String.format(
            Locale.ROOT,
            "rank %d: test accuracy %.4f, parameters' SHA-256 %s",
            comm.rank(),
            trainer.getTrainingResult().getValidateEvaluation("Accuracy"),
            HexFormat.of()
                .formatHex(MessageDigest.getInstance("SHA-256").digest(saved.toByteArray())));
      }
    }
  }

  private static Block network() {
    SequentialBlock network = new SequentialBlock();
    for (int filters : new int[] {16, 32}) {
      network
          .add(
              Conv2d.builder()
                  .setFilters(filters)
                  .setKernelShape(new Shape(5, 5))
                  .optStride(new Shape(2, 2))
                  .optPadding(new Shape(2, 2))
                  .optBias(false)
                  .build())
          .add(BatchNorm.builder().build())
          .add(Activation.reluBlock());
    }
    return network
        .add(Blocks.batchFlattenBlock())
        .add(Linear.builder().setUnits(64).build())
        .add(BatchNorm.builder().build())
        .add(Activation.reluBlock())
        .add(Linear.builder().setUnits(10).build());
  }

  private static TrainingConfig config(int steps) {
    Tracker rate = step -> 0.005f * (1 - (float) step / steps);
    return new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss())
        .optOptimizer(Optimizer.adam().optLearningRateTracker(rate).build())
        .addEvaluator(new Accuracy())
        .addTrainingListeners(new EvaluatorTrainingListener());
  }

  /** Reads one of {@code parts} contiguous shards of the images, with their labels. */
  private static ArrayDataset read(NDManager manager, String prefix, int part, int parts)
      throws IOException {
    byte[] images = readIdx(prefix + "-images-idx3-ubyte.gz", 3);
    byte[] classes = readIdx(prefix + "-labels-idx1-ubyte.gz", 1);
    int first = classes.length * part / parts;
    float[] labels = new float[classes.length * (part + 1) / parts - first];
    float[] pixels = new float[labels.length * PIXELS];
    for (int i = 0; i < labels.length; i++) {
      labels[i] = classes[first + i];
    }
    for (int i = 0; i < pixels.length; i++) {
      pixels[i] = Byte.toUnsignedInt(images[first * PIXELS + i]) / 255f;
    }
    return new ArrayDataset.Builder()
        .setData(manager.create(pixels, new Shape(labels.length, 1, 28, 28)))
        .optLabels(manager.create(labels))
        .setSampling(BATCH, true)
        .build();
  }

  private static byte[] readIdx(String file, int dimensions) throws IOException {
    try (InputStream in = new GZIPInputStream(Files.newInputStream(Path.of(file)), 1 << 16)) {
      in.skipNBytes(4 + 4L * dimensions);
      return in.readAllBytes();
    }
  }
}
