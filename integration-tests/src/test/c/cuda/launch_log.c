// How many blocks each launch had, and the entry points through which LaunchLog.java reads that.
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *lines;  // null unless a test has asked for the log
static char *text;
static size_t length;

void log_launch(const char *kernel, int blocks) {
  pthread_mutex_lock(&lock);
  if (lines) fprintf(lines, "%s %d\n", kernel, blocks);
  pthread_mutex_unlock(&lock);
}

JNIEXPORT void JNICALL Java_io_gradring_testing_gpu_LaunchLog_start(JNIEnv *env, jclass owner) {
  (void)env, (void)owner;
  pthread_mutex_lock(&lock);
  lines = open_memstream(&text, &length);
  pthread_mutex_unlock(&lock);
}

JNIEXPORT jstring JNICALL Java_io_gradring_testing_gpu_LaunchLog_stop(JNIEnv *env, jclass owner) {
  (void)owner;
  pthread_mutex_lock(&lock);
  fclose(lines);
  lines = NULL;
  jstring log = (*env)->NewStringUTF(env, text);
  free(text);
  pthread_mutex_unlock(&lock);
  return log;
}
