package io.gradring.ml.rows;

import io.gradring.DataType;
import io.gradring.comm.InternalCommunicator;
import io.gradring.memory.DeviceTensor;
import io.gradring.ml.rows.storage.OverflowStore;
import io.gradring.ml.rows.storage.RowBudget;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Memory that a fit keeps for its rows, beside the rows themselves. A page is in the backend's
 * memory while the budget for copies lasts, and past that in an {@link OverflowStore}.
 */
public final class Pages implements Closeable {
  /** Bytes that work on the stream can reach until another page of the same kind is used. */
  public interface Page {
    DeviceTensor read();

    void update(Consumer<DeviceTensor> change);
  }

  /** The budget that all kinds of pages for some rows share. */
  public static final class Room {
    private final InternalCommunicator communicator;
    private final RowBudget budget;
    private long taken;

    Room(InternalCommunicator communicator, RowBudget budget) {
      this.communicator = communicator;
      this.budget = budget;
    }

    /** Pages that are needed at the same time must be of different kinds. */
    public Pages newKind() {
      return new Pages(this);
    }

    /** The largest page that leaves room for several. */
    public long maxPageBytes() {
      return budget.bytes() / 16;
    }
  }

  private record Resident(DeviceTensor read) implements Page {
    @Override
    public void update(Consumer<DeviceTensor> change) {
      change.accept(read);
    }
  }

  private record Streamed(OverflowStore store, int index) implements Page {
    @Override
    public DeviceTensor read() {
      return store.read(index);
    }

    @Override
    public void update(Consumer<DeviceTensor> change) {
      store.update(index, change);
    }
  }

  private final Room room;
  private final List<DeviceTensor> resident = new ArrayList<>();
  private @Nullable OverflowStore overflow;

  private Pages(Room room) {
    this.room = room;
  }

  /** {@code fill} must write all bytes that are read later. */
  public Page add(long bytes, Consumer<DeviceTensor> fill) {
    if (room.budget.reserveCopy(room.taken + bytes) < room.taken + bytes) {
      if (overflow == null) {
        overflow = new OverflowStore(room.communicator, room.budget);
      }
      return new Streamed(overflow, overflow.add(bytes, fill));
    }
    DeviceTensor memory = room.communicator.privateTensor(DataType.UINT8, bytes);
    resident.add(memory);
    room.taken += bytes;
    fill.accept(memory);
    return new Resident(memory);
  }

  @Override
  public void close() throws IOException {
    try (OverflowStore closed = overflow) {
      for (DeviceTensor memory : resident) {
        room.taken -= memory.count();
        memory.close();
      }
      resident.clear();
    }
  }
}
