package io.gradring.backend.host.loops;

import io.gradring.DataType;
import io.gradring.Op;
import io.gradring.bridge.NativeBuffer;
import io.gradring.bridge.RawMemory;
import org.jspecify.annotations.Nullable;

/**
 * Reduces several sources, in the order given, into several targets in one pass over memory. Name
 * the sources, then the targets, then run it.
 */
public final class Fold implements AutoCloseable {
  private final CpuLoops loops;
  private final NativeBuffer table;
  private DataType type = DataType.UINT8;
  private DataType targetType = DataType.UINT8;
  private Op op = Op.SUM;
  private int divisor = 1;
  private @Nullable Object array;
  private int sources;
  private int targets;

  public Fold(CpuLoops loops, int ranks) {
    this.loops = loops;
    this.table = new NativeBuffer(2L * (ranks + 1) * Long.BYTES);
  }

  /** Sets the arithmetic of the folds that follow. Only an average uses {@code ranks}. */
  public Fold using(DataType elementType, Op operation, int ranks) {
    return using(elementType, elementType, operation, ranks);
  }

  /** As above, where one of the types may be a half type and the other float32. */
  Fold using(DataType ofSources, DataType ofTargets, Op operation, int ranks) {
    type = ofSources;
    targetType = ofTargets;
    op = operation;
    divisor = ranks;
    return this;
  }

  public Fold source(long address) {
    return source(null, address);
  }

  public Fold source(@Nullable Object inArray, long address) {
    add(inArray, address);
    sources++;
    return this;
  }

  public Fold target(long address) {
    return target(null, address);
  }

  public Fold target(@Nullable Object inArray, long address) {
    add(inArray, address);
    targets++;
    return this;
  }

  /** How many bytes of a target so many bytes of a source give. */
  public long targetBytes(long bytes) {
    return type == targetType ? bytes : bytes / type.bytes() * targetType.bytes();
  }

  /** Folds so many bytes of each source. */
  public void run(long bytes) {
    loops.fold(
        type,
        targetType,
        op,
        table.address(),
        sources,
        targets,
        bytes >> Integer.numberOfTrailingZeros(type.bytes()),
        divisor,
        array);
    array = null;
    sources = 0;
    targets = 0;
  }

  @Override
  public void close() {
    table.close();
  }

  private void add(@Nullable Object inArray, long address) {
    long entry = table.address() + (long) (sources + targets) * Long.BYTES;
    if (inArray == null) {
      RawMemory.putLong(entry, address);
    } else {
      array = inArray;
      RawMemory.putLong(entry, ~(address - RawMemory.firstElement(inArray)));
    }
  }
}
