package io.gradring.ml.rows.storage;

import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import javax.crypto.Cipher;
import javax.crypto.KeyGenerator;
import javax.crypto.SecretKey;
import javax.crypto.spec.IvParameterSpec;

/**
 * AES in counter mode, as Spark encrypts its own files, under a key that never leaves this object.
 * Each consumer changes its buffers in place, and leaves their positions.
 */
final class SpillCipher {
  private static final int BLOCK_BYTES = 16;

  /** The cipher is quick only on arrays, and only after many calls. */
  private final byte[] input = new byte[16 << 10];

  private final byte[] output = new byte[input.length];
  private final SecretKey key;
  private final Cipher cipher;

  /** Each entry's nonce, by its start. A rewrite gets a new one, so no key stream is used twice. */
  private final Map<Long, Long> nonces = new HashMap<>();

  private long writes;

  SpillCipher() {
    try {
      key = KeyGenerator.getInstance("AES").generateKey();
      cipher = Cipher.getInstance("AES/CTR/NoPadding");
    } catch (GeneralSecurityException e) {
      throw unusable(e);
    }
  }

  Consumer<ByteBuffer> encrypting(long start) {
    nonces.put(start, ++writes);
    return begin(Cipher.ENCRYPT_MODE, writes);
  }

  Consumer<ByteBuffer> decrypting(long start) {
    return begin(Cipher.DECRYPT_MODE, Objects.requireNonNull(nonces.get(start)));
  }

  private Consumer<ByteBuffer> begin(int mode, long nonce) {
    try {
      cipher.init(
          mode, key, new IvParameterSpec(ByteBuffer.allocate(BLOCK_BYTES).putLong(nonce).array()));
    } catch (GeneralSecurityException e) {
      throw unusable(e);
    }
    return this::apply;
  }

  private void apply(ByteBuffer piece) {
    try {
      for (int at = piece.position(); at < piece.limit(); at += input.length) {
        int length = Math.min(input.length, piece.limit() - at);
        piece.get(at, input, 0, length);
        if (cipher.update(input, 0, length, output) != length) {
          throw new GeneralSecurityException("Its provider holds bytes back");
        }
        piece.put(at, output, 0, length);
      }
    } catch (GeneralSecurityException e) {
      throw unusable(e);
    }
  }

  private static IllegalStateException unusable(GeneralSecurityException cause) {
    return new IllegalStateException("Cannot use AES-CTR", cause);
  }
}
