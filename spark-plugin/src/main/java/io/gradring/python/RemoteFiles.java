package io.gradring.python;

import static io.gradring.python.RemoteRequest.json;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Dataset;

/** The files of a Spark Connect client's {@code TorchEstimator}, as its session sees them. */
final class RemoteFiles {
  private RemoteFiles() {}

  static List<byte[]> answer(JsonNode request, Dataset<?> input) throws IOException {
    Path path = new Path(request.get("path").asText());
    FileSystem files = path.getFileSystem(input.sparkSession().sessionState().newHadoopConf());
    String command = request.get("command").asText();
    return switch (command) {
      case "qualify" -> json(files.makeQualified(path).toString());
      case "exists" -> json(files.exists(path));
      case "delete" -> json(files.delete(path, true));
      case "read" -> {
        try (FSDataInputStream in = files.open(path)) {
          in.skipNBytes(request.get("start").asLong());
          yield List.of(in.readNBytes(request.get("bytes").asInt()));
        }
      }
      case "write" -> {
        try (OutputStream out = files.create(path)) {
          for (byte[] piece : RemoteRequest.piecesOf(input)) {
            out.write(piece);
          }
        }
        yield json(true);
      }
      default -> throw RemoteRequest.unknown(command);
    };
  }
}
