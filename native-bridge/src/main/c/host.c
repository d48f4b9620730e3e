// Finds the host's loops for an instruction set, and runs them.
#include "bridge.h"
// bridge.h comes first: it selects the GNU interfaces.
#include <string.h>

#include "loops/loops.h"
extern const struct kernel_entry __start_gradring_kernels[], __stop_gradring_kernels[];

// How many of baseline, avx2 and avx512 this CPU runs.
ENTRY(jint, NativeLoops, instructionSetCount) {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 1;
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl")
             ? 3
             : 2;
#else
  return 1;
#endif
}

ENTRY(jlong, NativeLoops, find, jstring instruction_set, jstring kernel) {
  const char *isa = (*env)->GetStringUTFChars(env, instruction_set, NULL);
  const char *name = (*env)->GetStringUTFChars(env, kernel, NULL);
  const struct kernel_entry *entry = __start_gradring_kernels;
  while (entry < __stop_gradring_kernels &&
         (strcmp(entry->isa, isa) || strcmp(entry->name, name))) {
    entry++;
  }
  (*env)->ReleaseStringUTFChars(env, kernel, name);
  (*env)->ReleaseStringUTFChars(env, instruction_set, isa);
  return entry < __stop_gradring_kernels ? address_of(entry) : 0;
}

ENTRY(void, NativeLoops, run, jlong kernel, jlongArray arguments) {
  const struct kernel_entry *entry = pointer(kernel);
  jlong words[MAX_ARGUMENT_WORDS];
  (*env)->GetLongArrayRegion(env, arguments, 0, (jsize)(entry->argument_bytes / 8), words);
  if (!(*env)->ExceptionCheck(env)) entry->run(words);
}

// A negative operand is the complement of a byte offset into `array`.
ENTRY(void, NativeLoops, fold, jlong kernel, jlong operands, jint sources, jint targets,
      jlong count, jint divisor, jarray array) {
  jlong *table = pointer(operands);
  char *elements = array ? (*env)->GetPrimitiveArrayCritical(env, array, NULL) : NULL;
  if (array && !elements) return;
  for (int k = 0; array && k < sources + targets; k++) {
    if (table[k] < 0) table[k] = address_of(elements + ~table[k]);
  }
  struct fold fold = {(char **)table, sources, targets, count, divisor};
  ((const struct kernel_entry *)pointer(kernel))->run(&fold);
  if (array) (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
}
