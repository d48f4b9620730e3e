package io.gradring.transport.tcp;

import io.gradring.transport.tcp.ConnectionHandshake.Greeting;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import javax.crypto.AEADBadTagException;
import javax.crypto.Cipher;
import javax.crypto.SecretKey;
import javax.crypto.spec.GCMParameterSpec;

/**
 * The JDK's AES-256-GCM, on the records of one direction of a link. A record's number is its nonce,
 * so one that is dropped, repeated or moved fails as a changed one does.
 */
final class RecordCipher {
  static final int SALT_BYTES = 16;
  static final int TAG_BYTES = 16;

  private static final int NONCE_BYTES = 12;

  /** Well below what TLS allows one key. */
  private static final long RECORDS_FOR_A_KEY = 1 << 20;

  private final int mode;
  private final Secret secret;
  private final Greeting direction;
  private final byte[] salt;
  private final ByteBuffer nonce = ByteBuffer.allocate(NONCE_BYTES);
  private final Cipher cipher;
  private SecretKey key;
  private long records;

  /** The sender draws the salt, so that no two streams have one key. */
  RecordCipher(int mode, Secret secret, Greeting direction, byte[] salt) {
    this.mode = mode;
    this.secret = secret;
    this.direction = direction;
    this.salt = salt;
    this.key = nextKey();
    try {
      this.cipher = Cipher.getInstance("AES/GCM/NoPadding");
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has AES-GCM", e);
    }
  }

  /** Encrypts or decrypts the next record, and returns the length of the result. */
  int apply(byte[] input, int length, byte[] output) throws IOException {
    try {
      cipher.init(
          mode,
          key,
          new GCMParameterSpec(TAG_BYTES * Byte.SIZE, nonce.putLong(0, records).array()));
      if (++records % RECORDS_FOR_A_KEY == 0) {
        key = nextKey();
      }
      return cipher.doFinal(input, 0, length, output);
    } catch (AEADBadTagException e) {
      throw changed();
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Cannot use AES-GCM", e);
    }
  }

  static IOException changed() {
    return new IOException("what it sent was changed on the way");
  }

  private SecretKey nextKey() {
    return secret.deriveKey(
        ByteBuffer.allocate(3 * Integer.BYTES + Long.BYTES + SALT_BYTES)
            .putInt(direction.from())
            .putInt(direction.to())
            .putInt(direction.lane())
            .putLong(records)
            .put(salt)
            .array());
  }
}
