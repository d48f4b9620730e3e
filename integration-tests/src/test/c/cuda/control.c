// Counters and faults, and the entry points through which Simulation.java reaches them.
#include <jni.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

#define ENTRY(type, name, ...)                                           \
  JNIEXPORT type JNICALL Java_io_gradring_testing_gpu_Simulation_##name( \
      JNIEnv *env __attribute__((unused)), jclass owner __attribute__((unused)), ##__VA_ARGS__)
#define COUNTER_ROW(name) {#name, &sim_counters.name},

struct counters sim_counters;
static const struct counter {
  const char *name;
  _Atomic int64_t *value;
} counters[] = {COUNTERS(COUNTER_ROW){NULL, NULL}};

static const char *const fault_names[FAULTS] = {
    "hang_init",  "block_streams", "async_error", "fail_init",   "sync_process", "full_queue",
    "hang_split", "fail_split",    "child_error", "hold_launch", "hang_connect"};
static _Atomic unsigned faulty_devices[FAULTS];  // one bit for each device
static _Atomic int times_cleared;

int sim_violation(int status, const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "Simulated GPU violation: %s\n", text);
  sim_counters.violations++;
  return status;
}

void write_report(void) {
  const char *path = getenv("SIMULATED_REPORT");
  FILE *file = path ? fopen(path, "ae") : NULL;
  if (!file) return;
  // The line fits the file's buffer, so it is one write and processes cannot interleave.
  fprintf(file, "pid=%d", getpid());
  for (const struct counter *c = counters; c->name; c++) {
    fprintf(file, " %s=%lld", c->name, (long long)*c->value);
  }
  fputc('\n', file);
  fclose(file);
}

bool sim_has_fault(int device, enum fault fault) { return faulty_devices[fault] >> device & 1; }

int sim_times_cleared(void) { return times_cleared; }

static bool inject(const char *name) {
  int device = sim_current_device();
  for (int fault = 0; fault < FAULTS; fault++) {
    if (strcmp(name, fault_names[fault])) continue;
    faulty_devices[fault] |= device < 0 ? ~0u : 1u << device;
    return true;
  }
  return false;
}

__attribute__((constructor)) static void inject_from_environment(void) {
  const char *name = getenv("SIMULATED_FAULT");
  if (name && *name && !inject(name)) sim_violation(0, "SIMULATED_FAULT: no fault named %s", name);
}

static void throw_unknown(JNIEnv *env, const char *what, const char *name) {
  char text[128];
  snprintf(text, sizeof text, "No %s named %s", what, name);
  (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalArgumentException"), text);
}

ENTRY(jlong, readCounter, jstring string) {
  const char *name = (*env)->GetStringUTFChars(env, string, NULL);
  const struct counter *c = counters;
  while (c->name && strcmp(c->name, name)) c++;
  if (!c->name) throw_unknown(env, "counter", name);
  (*env)->ReleaseStringUTFChars(env, string, name);
  return c->name ? *c->value : 0;
}

ENTRY(jint, readCurrentDevice) { return sim_current_device(); }

ENTRY(void, addFault, jstring string) {
  const char *name = (*env)->GetStringUTFChars(env, string, NULL);
  if (!inject(name)) throw_unknown(env, "fault", name);
  (*env)->ReleaseStringUTFChars(env, string, name);
}

ENTRY(void, removeFaults) {
  for (int fault = 0; fault < FAULTS; fault++) faulty_devices[fault] = 0;
  times_cleared++;
}
