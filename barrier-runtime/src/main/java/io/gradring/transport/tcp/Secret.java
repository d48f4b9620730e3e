package io.gradring.transport.tcp;

import java.io.Serializable;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * What the driver and the ranks of one attempt know, and nobody else. Only proofs of it are sent.
 */
public final class Secret implements Serializable {
  public static final int PROOF_BYTES = 32;

  private static final long serialVersionUID = 1;
  private static final String ALGORITHM = "HmacSHA256";
  private static final SecureRandom RANDOM = new SecureRandom();

  private final byte[] key = new byte[32];

  public Secret() {
    RANDOM.nextBytes(key);
  }

  public byte[] prove(byte[] message) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(key, ALGORITHM));
      return mac.doFinal(message);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Every JVM has " + ALGORITHM, e);
    }
  }

  public boolean verify(byte[] message, byte[] proof) {
    return MessageDigest.isEqual(prove(message), proof);
  }
}
