package io.gradring.bridge;

/** A library's function that takes up to six integers or pointers, and returns a status. */
public final class NativeFunction {
  private final String name;
  private final long address;

  NativeFunction(String name, long address) {
    this.name = name;
    this.address = address;
  }

  public String name() {
    return name;
  }

  public long address() {
    return address;
  }

  public int call(long a) {
    return call(a, 0);
  }

  public int call(long a, long b) {
    return call(a, b, 0, 0);
  }

  public int call(long a, long b, long c, long d) {
    return call(a, b, c, d, 0, 0);
  }

  public int call(long a, long b, long c, long d, long e, long f) {
    return invoke(address, a, b, c, d, e, f);
  }

  /** Calls a function that returns the text of a status instead. */
  public String textOf(int status) {
    return textOf(address, status);
  }

  /** The file of the function's library. */
  public String file() {
    return Posix.fileOf(address);
  }

  private static native int invoke(long function, long a, long b, long c, long d, long e, long f);

  private static native String textOf(long function, int status);
}
