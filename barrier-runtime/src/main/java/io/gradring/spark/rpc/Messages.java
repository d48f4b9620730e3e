package io.gradring.spark.rpc;

import io.gradring.Progress;
import io.gradring.codec.RecordCodec;
import io.gradring.failure.RankFailure;
import io.gradring.timing.RankMeter;
import io.gradring.transport.tcp.Secret;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;

/**
 * What ranks and the driver say to each other. Each message travels as a proof of the attempt's
 * secret and then its Kryo encoding, which is read only if the proof holds.
 */
@SuppressWarnings("ArrayRecordComponent") // Messages are never compared.
public final class Messages {
  public sealed interface Body {}

  /**
   * A rank's part in a round of the rendezvous. One rank of each executor {@code fetches}, and its
   * answer is {@link RendezvousResult}.
   */
  record RendezvousEntry(byte[] bytes, boolean fetches) implements Body {}

  /** A gang's task sends this before anything else. The answer is {@link ClaimAnswer}. */
  record Claim(long task) implements Body {}

  /** {@code unusedGpus} are those that the rank sees, if Spark gives the run none. */
  public record Started(String description, String executor, int unusedGpus) implements Body {}

  /** The answer is {@link Notices}. */
  record WantsNotices() implements Body {}

  /** So many ranks have saved a checkpoint since a decommission notice. */
  public record SavedForNotice(int ranks) implements Body {}

  public record Reported(RankMeter.Reading reading, Progress[] progress, long[] spans)
      implements Body {}

  /** The answer is {@link HadoopSettings}. */
  record WantsHadoopSettings() implements Body {}

  /** A request to the attempt's {@link DriverService}. The answer is {@link Reply}. */
  record Request(byte[] bytes) implements Body {}

  /** Rank 0 sends this once every worker has returned. */
  public record Returned() implements Body {}

  /** Whole lines of a Python worker's standard output or error. */
  public record Printed(boolean isError, String text) implements Body {}

  public record Stalled(String operation, long waitedNanos) implements Body {}

  public record Failed(RankFailure.Kind kind, String message, ExceptionTrace trace)
      implements Body {}

  public record FromRank(int rank, String host, Body body) {}

  record Reply(byte[] bytes) {}

  record RendezvousResult(byte[][] all) {}

  /** A task that is not granted its rank asks again. */
  record ClaimAnswer(boolean granted) {}

  /** How many of the attempt's executors are being decommissioned. */
  record Notices(int executors) {}

  record HadoopSettings(Map<String, String> values) {}

  private Messages() {}

  public static byte[] seal(Record message, Secret secret) {
    byte[] body = RecordCodec.encode(message);
    return ByteBuffer.allocate(Secret.PROOF_BYTES + body.length)
        .put(secret.prove(body))
        .put(body)
        .array();
  }

  public static <V extends Record> Optional<V> open(Object received, Class<V> type, Secret secret) {
    if (!(received instanceof byte[] bytes) || bytes.length < Secret.PROOF_BYTES) {
      return Optional.empty();
    }
    byte[] body = Arrays.copyOfRange(bytes, Secret.PROOF_BYTES, bytes.length);
    return secret.verify(body, Arrays.copyOf(bytes, Secret.PROOF_BYTES))
        ? Optional.of(RecordCodec.decode(body, type))
        : Optional.empty();
  }
}
