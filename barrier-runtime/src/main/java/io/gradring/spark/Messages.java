package io.gradring.spark;

import io.gradring.Progress;
import io.gradring.core.Meter;
import io.gradring.core.RankFailure;
import io.gradring.core.Records;
import io.gradring.transport.Secret;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;

/**
 * What ranks and the driver say to each other. Each message travels as a proof of the attempt's
 * secret and then its Kryo encoding, which is read only if the proof holds.
 */
@SuppressWarnings("ArrayRecordComponent") // Messages are never compared.
final class Messages {
  sealed interface Body {}

  /** A rank's part in a round of the rendezvous. The answer is {@link Posts}. */
  record Post(byte[] bytes) implements Body {}

  record Started(String description) implements Body {}

  record Reported(Meter.Reading reading, Progress[] progress, long[] spans) implements Body {}

  /** The answer is {@link HadoopSettings}. */
  record WantsHadoopSettings() implements Body {}

  record Stalled(String operation, long waitedNanos) implements Body {}

  record Failed(RankFailure.Kind kind, String message, Trace trace) implements Body {}

  record FromRank(int rank, String host, Body body) {}

  record Posts(byte[][] all) {}

  record HadoopSettings(Map<String, String> values) {}

  private Messages() {}

  static byte[] seal(Record message, Secret secret) {
    byte[] body = Records.encode(message);
    return ByteBuffer.allocate(Secret.PROOF_BYTES + body.length)
        .put(secret.prove(body))
        .put(body)
        .array();
  }

  static <V extends Record> Optional<V> open(Object received, Class<V> type, Secret secret) {
    if (!(received instanceof byte[] bytes) || bytes.length < Secret.PROOF_BYTES) {
      return Optional.empty();
    }
    byte[] body = Arrays.copyOfRange(bytes, Secret.PROOF_BYTES, bytes.length);
    return secret.verify(body, Arrays.copyOf(bytes, Secret.PROOF_BYTES))
        ? Optional.of(Records.decode(body, type))
        : Optional.empty();
  }
}
