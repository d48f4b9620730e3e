package io.gradring.transport.tcp;

import java.io.Serializable;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Objects;
import javax.crypto.Mac;
import javax.crypto.SecretKey;
import javax.crypto.spec.SecretKeySpec;
import org.jspecify.annotations.Nullable;

/**
 * What the driver and the ranks of one attempt know, and nobody else. Only proofs of it are sent.
 */
public final class Secret implements Serializable {
  public static final int PROOF_BYTES = 32;

  private static final long serialVersionUID = 1;
  private static final String ALGORITHM = "HmacSHA256";
  private static final SecureRandom RANDOM = new SecureRandom();

  private final byte[] key = randomBytes(32);

  /** A second key, so that no proof that is sent can be a link's key. */
  private final byte @Nullable [] linkKey;

  public Secret(boolean encryptsLinks) {
    linkKey = encryptsLinks ? randomBytes(32) : null;
  }

  public byte[] prove(byte[] message) {
    return hmac(key, message);
  }

  public boolean verify(byte[] message, byte[] proof) {
    return MessageDigest.isEqual(prove(message), proof);
  }

  public boolean encryptsLinks() {
    return linkKey != null;
  }

  SecretKey deriveKey(byte[] purpose) {
    return new SecretKeySpec(hmac(Objects.requireNonNull(linkKey), purpose), "AES");
  }

  static byte[] randomBytes(int count) {
    byte[] bytes = new byte[count];
    RANDOM.nextBytes(bytes);
    return bytes;
  }

  private static byte[] hmac(byte[] key, byte[] message) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(key, ALGORITHM));
      return mac.doFinal(message);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has " + ALGORITHM, e);
    }
  }
}
