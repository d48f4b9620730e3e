package io.gradring.ml.rows.storage;

import io.gradring.memory.DeviceTensor;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;

/** A run of bytes on the heap, in arrays that are small enough for any garbage collector. */
final class HeapPages {
  /** With their headers, sixteen fill G1's smallest region. An array of 1 MiB would take two. */
  private static final int PAGE_BYTES = (64 << 10) - 64;

  private final byte[][] pages;

  HeapPages(long bytes) {
    pages = new byte[(int) ((bytes + PAGE_BYTES - 1) / PAGE_BYTES)][];
    Arrays.setAll(pages, i -> new byte[(int) Math.min(PAGE_BYTES, bytes - (long) i * PAGE_BYTES)]);
  }

  void copyFrom(DeviceTensor tensor) {
    for (int i = 0; i < pages.length; i++) {
      tensor.readBytes((long) i * PAGE_BYTES, pages[i]);
    }
  }

  void copyFrom(Consumer<ByteBuffer> reader) {
    for (byte[] page : pages) {
      reader.accept(ByteBuffer.wrap(page));
    }
  }

  /** Fills each buffer that it is given with the next bytes. */
  Consumer<ByteBuffer> reader() {
    return new Consumer<>() {
      private long position;

      @Override
      public void accept(ByteBuffer to) {
        while (to.hasRemaining()) {
          byte[] page = pages[(int) (position / PAGE_BYTES)];
          int offset = (int) (position % PAGE_BYTES);
          int length = Math.min(to.remaining(), page.length - offset);
          to.put(page, offset, length);
          position += length;
        }
      }
    };
  }
}
