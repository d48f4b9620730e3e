package io.gradring.kernel;

/**
 * A kernel whose arguments have been checked.
 *
 * @param symbol the name in the native source, such as {@code adam_f32}
 * @param words the arguments, as the native source's struct of 8-byte fields
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record KernelLaunch(Kernel kernel, String symbol, long[] words) {
  public long usefulBlocks() {
    return kernel.usefulBlocks(words[0]);
  }

  public void runInJava() {
    for (long item = 0; item < words[0]; item++) {
      kernel.runInJava(item);
    }
  }
}
