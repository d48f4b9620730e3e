package io.gradring.spark.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import io.gradring.failure.RankFailure;
import io.gradring.spark.rpc.Messages.Failed;
import io.gradring.spark.rpc.Messages.FromRank;
import io.gradring.transport.tcp.Secret;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class MessagesTest {
  private final Secret secret = new Secret(false);
  private final Exception thrown = new IllegalStateException("outer", new IOException("inner"));
  private final byte[] sealed =
      Messages.seal(
          new FromRank(
              3, "host", new Failed(RankFailure.Kind.PRIMARY, "failed", ExceptionTrace.of(thrown))),
          secret);

  @Test
  void carriesAFailureWithItsStackAndCause() {
    Throwable arrived =
        ((Failed) Messages.open(sealed, FromRank.class, secret).orElseThrow().body())
            .trace()
            .toThrowable();
    assertThat(arrived)
        .hasToString("java.lang.IllegalStateException: outer")
        .cause()
        .hasToString("java.io.IOException: inner");
    assertThat(arrived.getStackTrace()[0].getLineNumber())
        .isEqualTo(thrown.getStackTrace()[0].getLineNumber());
  }

  @Test
  void readsNothingThatIsUnprovenTruncatedOrDamaged() {
    assertThat(Messages.open(sealed, FromRank.class, new Secret(false))).isEmpty();
    assertThat(Messages.open("text", FromRank.class, secret)).isEmpty();
    Random random = new Random(1);
    for (int at = 0; at < sealed.length; at += 1 + at / 64) {
      byte[] damaged = sealed.clone();
      damaged[at] ^= (byte) (1 + random.nextInt(255));
      assertThat(Messages.open(damaged, FromRank.class, secret)).isEmpty();
      assertThat(Messages.open(Arrays.copyOf(sealed, at), FromRank.class, secret)).isEmpty();
    }
  }
}
