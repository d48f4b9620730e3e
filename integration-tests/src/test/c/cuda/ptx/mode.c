// The mode's settings and results, and the entry points through which PtxMode.java reaches them.
#include "mode.h"

#include <jni.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

#define ENTRY(type, name, ...)                                        \
  JNIEXPORT type JNICALL Java_io_gradring_testing_gpu_PtxMode_##name( \
      JNIEnv *env __attribute__((unused)), jclass owner __attribute__((unused)), ##__VA_ARGS__)

static _Atomic bool on;
static _Atomic uint64_t seed;
static _Atomic int block_limit;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct texts {
  char **items;
  int count;
} findings, launches;
static struct loads {
  device_address allocation;
  size_t bytes;
  int64_t sectors;
} * loads;
static int load_count;

bool ptx_mode_is_on(void) { return on; }

uint64_t ptx_seed(void) { return seed; }

int ptx_block_limit(void) { return block_limit; }

static void add_text(struct texts *texts, const char *text) {
  pthread_mutex_lock(&lock);
  *APPEND(texts->items, texts->count) = strdup(text);
  pthread_mutex_unlock(&lock);
}

int ptx_record_finding(int status, const char *text) {
  add_text(&findings, text);
  return sim_violation(status, "%s", text);
}

void ptx_record_launch(const char *kernel) { add_text(&launches, kernel); }

void ptx_record_loads(device_address allocation, size_t bytes, int64_t sectors) {
  pthread_mutex_lock(&lock);
  *APPEND(loads, load_count) = (struct loads){allocation, bytes, sectors};
  pthread_mutex_unlock(&lock);
}

static jobjectArray to_strings(JNIEnv *env, const struct texts *texts) {
  jclass string = (*env)->FindClass(env, "java/lang/String");
  pthread_mutex_lock(&lock);
  jobjectArray array = (*env)->NewObjectArray(env, texts->count, string, NULL);
  for (int i = 0; array && i < texts->count; i++) {
    jstring item = (*env)->NewStringUTF(env, texts->items[i]);
    if (!item) break;
    (*env)->SetObjectArrayElement(env, array, i, item);
    (*env)->DeleteLocalRef(env, item);
  }
  pthread_mutex_unlock(&lock);
  return array;
}

ENTRY(jboolean, turnOn, jlong new_seed) {
  pthread_mutex_lock(&lock);
  bool was_off = !on;
  if (was_off) {
    while (findings.count) free(findings.items[--findings.count]);
    while (launches.count) free(launches.items[--launches.count]);
    load_count = 0;
    seed = new_seed;
    block_limit = LARGEST_GRID;
    on = true;
  }
  pthread_mutex_unlock(&lock);
  return was_off;
}

ENTRY(void, turnOff) { on = false; }

ENTRY(void, limitBlocks, jint blocks) { block_limit = blocks; }

ENTRY(jobjectArray, readFindings) { return to_strings(env, &findings); }

ENTRY(jobjectArray, readLaunches) { return to_strings(env, &launches); }

ENTRY(jlong, readSectors, jlong address) {
  int64_t sectors = 0;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < load_count; i++) {
    if (address - loads[i].allocation < loads[i].bytes) sectors += loads[i].sectors;
  }
  pthread_mutex_unlock(&lock);
  return sectors;
}
