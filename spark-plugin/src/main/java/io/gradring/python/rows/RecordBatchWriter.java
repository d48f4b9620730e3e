package io.gradring.python.rows;

import com.google.flatbuffers.FlatBufferBuilder;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.flatbuf.Buffer;
import org.apache.arrow.flatbuf.FieldNode;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.MetadataVersion;
import org.apache.arrow.flatbuf.RecordBatch;

/**
 * Frames buffers as a record batch of Arrow's stream format. It uses only Arrow's definition of
 * that format: Arrow's allocator does not start on every pair of Spark and Java.
 */
final class RecordBatchWriter {
  private static final int CONTINUATION = -1;
  private static final int PREFIX_BYTES = 2 * Integer.BYTES;

  private record Node(int length, int nulls) {}

  private record Placed(ArrowBuffer buffer, int start) {}

  private final List<Node> nodes = new ArrayList<>();
  private final List<Placed> buffers = new ArrayList<>();
  private int bodyBytes;
  private byte[] message = new byte[0];

  void addNode(int length, int nulls) {
    nodes.add(new Node(length, nulls));
  }

  void addBuffer(ArrowBuffer buffer) {
    buffers.add(new Placed(buffer, bodyBytes));
    bodyBytes = Math.addExact(bodyBytes, padded(buffer.size()));
  }

  /** Empties the buffers, and begins the next batch. The message is valid until that one's. */
  ByteBuffer toMessage(int rows) {
    ByteBuffer metadata = metadata(rows);
    int metadataBytes = padded(metadata.remaining());
    int body = PREFIX_BYTES + metadataBytes;
    int size = Math.addExact(body, bodyBytes);
    message = size > message.length ? new byte[size] : message;
    ByteBuffer.wrap(message)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putInt(CONTINUATION)
        .putInt(metadataBytes)
        .put(metadata);
    buffers.forEach(placed -> placed.buffer().moveTo(message, body + placed.start()));
    nodes.clear();
    buffers.clear();
    bodyBytes = 0;
    return ByteBuffer.wrap(message, 0, size);
  }

  /** A FlatBuffer is built from its end to its start. */
  private ByteBuffer metadata(int rows) {
    FlatBufferBuilder builder = new FlatBufferBuilder();
    RecordBatch.startNodesVector(builder, nodes.size());
    for (int i = nodes.size() - 1; i >= 0; i--) {
      FieldNode.createFieldNode(builder, nodes.get(i).length(), nodes.get(i).nulls());
    }
    int nodeVector = builder.endVector();
    RecordBatch.startBuffersVector(builder, buffers.size());
    for (int i = buffers.size() - 1; i >= 0; i--) {
      Buffer.createBuffer(builder, buffers.get(i).start(), buffers.get(i).buffer().size());
    }
    int bufferVector = builder.endVector();

    RecordBatch.startRecordBatch(builder);
    RecordBatch.addLength(builder, rows);
    RecordBatch.addNodes(builder, nodeVector);
    RecordBatch.addBuffers(builder, bufferVector);
    int header = RecordBatch.endRecordBatch(builder);

    Message.startMessage(builder);
    Message.addVersion(builder, MetadataVersion.V5);
    Message.addHeaderType(builder, MessageHeader.RecordBatch);
    Message.addHeader(builder, header);
    Message.addBodyLength(builder, bodyBytes);
    builder.finish(Message.endMessage(builder));
    return builder.dataBuffer();
  }

  private static int padded(int bytes) {
    return Math.addExact(bytes, 7) & -8;
  }
}
