package io.gradring.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The system calls that Java 17 cannot make. */
public final class Posix {
  /** Stands for the calling thread's id in the kernel. */
  public static final int THIS_THREAD = 0;

  /** Room for 32,768 CPUs, four times what Linux can be built for. */
  private static final int MASK_WORDS = 512;

  private Posix() {}

  /** Reads the environment as native libraries see it; Java's own view is a copy from start-up. */
  public static Optional<String> environment(String name) {
    NativeLibrary.require();
    return Optional.ofNullable(getenv(text(name)));
  }

  /**
   * Safe while other threads read the environment. Each call keeps a copy of its index for ever.
   */
  public static void setEnvironment(String name, String value) {
    changeEnvironment(name + "=" + value);
  }

  /** As safe, and as costly, as {@link #setEnvironment}. */
  public static void unsetEnvironment(String name) {
    changeEnvironment(name);
  }

  /** Makes a pipe that lasts as long as the process, and a path that opens either end. */
  public static Path createPipe() throws IOException {
    NativeLibrary.require();
    return pathOf(ProcessHandle.current().pid(), checked("pipe", pipe()));
  }

  /** The CPUs that a thread may run on. */
  public static BitSet affinity(int thread) throws IOException {
    NativeLibrary.require();
    long[] mask = new long[MASK_WORDS];
    checked("sched_getaffinity", getAffinity(thread, mask));
    return BitSet.valueOf(mask);
  }

  /** Threads and processes that the thread starts from now on inherit the CPUs. */
  public static void setAffinity(int thread, BitSet cpus) throws IOException {
    NativeLibrary.require();
    checked(
        "sched_setaffinity", putAffinity(thread, Arrays.copyOf(cpus.toLongArray(), MASK_WORDS)));
  }

  /** The CPU that this thread is on at the moment. */
  public static int currentCpu() throws IOException {
    NativeLibrary.require();
    return (int) checked("sched_getcpu", getCpu());
  }

  /** Chooses one of the kernel's TCP algorithms for a socket, which must stay open meanwhile. */
  public static void setCongestionControl(SocketChannel socket, String algorithm)
      throws IOException {
    NativeLibrary.require();
    checked("setsockopt", putCongestionControl(socket, text(algorithm)));
  }

  static Path pathOf(long process, long descriptor) {
    return Path.of("/proc/" + process + "/fd/" + descriptor);
  }

  static byte[] text(String value) {
    return (value + '\0').getBytes(UTF_8);
  }

  static long checked(String call, long result) throws IOException {
    if (result < 0) {
      throw new IOException(call + ": " + strerror((int) -result));
    }
    return result;
  }

  private static synchronized void changeEnvironment(String assignment) {
    NativeLibrary.require();
    if (putenv(text(assignment)) < 0) {
      throw new BridgeException(
          "out of memory for the environment; raise spark.executor.memoryOverhead");
    }
  }

  static native boolean isLoaded(byte[] name);

  static native long dlopen(byte[] name) throws IOException;

  static native long dlsym(long library, byte[] name);

  public static native String fileOf(long symbol);

  static native long createMemoryFile();

  static native long open(byte[] path);

  static native long read(int file, long offset, long target, long bytes);

  static native void close(int file);

  static native long reserve(int file, long offset, long bytes);

  static native void discard(int file, long offset, long bytes);

  static native long map(int file, long offset, long bytes);

  static native void unmap(long address, long bytes);

  /** They spare the faults of a first write, and the misses of random reads. It is only a hint. */
  static native void adviseHugePages(long address, long bytes);

  private static native long putenv(byte[] assignment);

  private static native @Nullable String getenv(byte[] name);

  private static native String strerror(int code);

  private static native long pipe();

  private static native long putCongestionControl(SocketChannel socket, byte[] algorithm);

  private static native long getAffinity(int thread, long[] mask);

  private static native long putAffinity(int thread, long[] mask);

  private static native long getCpu();
}
