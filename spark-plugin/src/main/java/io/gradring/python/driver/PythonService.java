package io.gradring.python.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.gradring.GradringException;
import io.gradring.spark.rpc.DriverService;
import java.nio.ByteBuffer;

/**
 * The driver's side of {@code to_driver.py}, for one attempt.
 *
 * <pre>
 *   request   command (1 byte), then for each argument its length (4) and its bytes
 *   reply     status (1 byte), then the value or the reason
 * </pre>
 */
public final class PythonService implements DriverService {
  private static final byte OK = 0;
  private static final byte ABSENT = 1;
  private static final byte FAILED = 2;

  /** In the order of Python's {@code Command}. */
  private enum Command {
    RESULT,
    GET,
    SET,
    ADD,
    COMPARE_SET,
    DELETE,
    COUNT
  }

  private final KeyValueStore store = new KeyValueStore();
  private final RankResults results;

  public PythonService(RankResults results) {
    this.results = results;
  }

  @Override
  public byte[] answer(int rank, byte[] request) {
    ByteBuffer fields = ByteBuffer.wrap(request);
    try {
      byte[] value =
          switch (Command.values()[fields.get()]) {
            case RESULT -> {
              results.add(rank, number(fields), next(fields));
              yield new byte[0];
            }
            case GET -> store.get(text(fields));
            case SET -> store.set(text(fields), next(fields));
            case ADD -> store.add(text(fields), number(fields));
            case COMPARE_SET -> store.compareAndSet(text(fields), next(fields), next(fields));
            case DELETE -> store.delete(text(fields));
            case COUNT -> store.count();
          };
      return value == null ? new byte[] {ABSENT} : reply(OK, value);
    } catch (GradringException | NumberFormatException e) {
      return reply(FAILED, String.valueOf(e.getMessage()).getBytes(UTF_8));
    }
  }

  private static byte[] next(ByteBuffer fields) {
    byte[] field = new byte[fields.getInt()];
    fields.get(field);
    return field;
  }

  private static String text(ByteBuffer fields) {
    return new String(next(fields), UTF_8);
  }

  private static long number(ByteBuffer fields) {
    return Long.parseLong(text(fields));
  }

  private static byte[] reply(byte status, byte[] content) {
    return ByteBuffer.allocate(1 + content.length).put(status).put(content).array();
  }
}
