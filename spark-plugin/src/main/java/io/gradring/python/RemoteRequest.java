package io.gradring.python;

import static io.gradring.python.BackgroundCall.JSON;

import com.fasterxml.jackson.databind.JsonNode;
import io.gradring.GradringException;
import io.gradring.ml.param.ParamFactory;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * A request of a Spark Connect client, from {@code _driver/remote.py}. It is a transformer because
 * a server runs those with no further setting. Its parameter is JSON with a {@code command}. Its
 * input and its output are bytes, in pieces of one row each.
 */
public final class RemoteRequest extends Transformer {
  private static final long serialVersionUID = 1;

  private final String uid;

  public RemoteRequest() {
    this(Identifiable.randomUID("request"));
  }

  public RemoteRequest(String uid) {
    this.uid = uid;
  }

  public Param<String> request() {
    return ParamFactory.text(this, "request", "the command and its arguments, as JSON");
  }

  @Override
  public Dataset<Row> transform(Dataset<?> input) {
    try {
      JsonNode request = JSON.readTree(getOrDefault(request()));
      List<byte[]> pieces =
          request.has("path")
              ? RemoteFiles.answer(request, input)
              : RemoteRun.answer(request, input);
      List<Row> rows = pieces.stream().map(piece -> RowFactory.create((Object) piece)).toList();
      return input.sparkSession().createDataFrame(rows, transformSchema(input.schema()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public StructType transformSchema(StructType input) {
    return new StructType().add("piece", DataTypes.BinaryType);
  }

  @Override
  public RemoteRequest copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  @Override
  public String uid() {
    return uid;
  }

  static List<byte[]> piecesOf(Dataset<?> input) {
    return input.toDF().collectAsList().stream().map(row -> (byte[]) row.get(0)).toList();
  }

  static GradringException unknown(String command) {
    return new GradringException(
        "The server's Gradring does not know the request '"
            + command
            + "'. Give the client and the server the same version");
  }

  static List<byte[]> json(Object reply) throws IOException {
    return List.of(JSON.writeValueAsBytes(reply));
  }
}
