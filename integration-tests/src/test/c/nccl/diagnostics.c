// The version, the log and the text of errors.
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "library.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char last_error[512];

#ifdef FIXED_VERSION
int version(void) { return FIXED_VERSION; }
#else
static int posed_version = 22809;

// A copy named libnccl-CODE.so poses as that version, so one process can load several.
__attribute__((constructor)) static void choose_version(void) {
  const char *code = getenv("SIMULATED_NCCL_VERSION");
  if (code) posed_version = atoi(code);
  Dl_info file;
  if (dladdr(&posed_version, &file)) {
    sscanf(basename(file.dli_fname), "libnccl-%d.so", &posed_version);
  }
}

int version(void) { return posed_version; }
#endif

// In the file's name, %h stands for the host and %p for the process.
static FILE *open_log(const char *pattern) {
  char path[4096] = "", host[64] = "";
  gethostname(host, sizeof host - 1);
  for (size_t at = 0; *pattern && at < sizeof path - sizeof host; at = strlen(path)) {
    bool is_host = !strncmp(pattern, "%h", 2), is_process = !strncmp(pattern, "%p", 2);
    if (is_host)
      strcpy(path + at, host);
    else if (is_process)
      sprintf(path + at, "%d", getpid());
    else
      path[at] = *pattern;
    pattern += is_host || is_process ? 2 : 1;
  }
  return fopen(path, "ae");
}

static void log_line(const char *label, const char *text) {
  if (!getenv("NCCL_DEBUG")) return;
  const char *pattern = getenv("NCCL_DEBUG_FILE");
  FILE *file = pattern ? open_log(pattern) : NULL;
  fprintf(file ? file : stdout, "NCCL %s %s\n", label, text);
  if (file)
    fclose(file);
  else
    fflush(stdout);
}

void log_version(void) {
  int code = version(), major = code < 10000 ? 1000 : 10000;
  char text[64];
  snprintf(text, sizeof text, "%d.%d.%d+simulated", code / major, code % major / 100, code % 100);
  log_line("version", text);
}

int fail(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&lock);
  vsnprintf(last_error, sizeof last_error, format, arguments);
  log_line("WARN", last_error);
  pthread_mutex_unlock(&lock);
  va_end(arguments);
  return status;
}

int require_version(const char *feature, int since) {
  if (version() >= since) return SUCCESS;
  return refuse(INVALID_ARGUMENT, "%s needs NCCL %d, and this is %d", feature, since, version());
}

API int ncclGetVersion(int *code) {
  *code = version();
  return SUCCESS;
}

API const char *ncclGetErrorString(int status) {
  static const char *const texts[] = {"no error",
                                      "unhandled cuda error",
                                      "unhandled system error",
                                      "internal error",
                                      "invalid argument",
                                      "invalid usage",
                                      "remote process exited or there was a network error",
                                      "NCCL operation in progress"};
  return status >= SUCCESS && status <= IN_PROGRESS ? texts[status] : "unknown result code";
}

#if EXPORTS_SINCE(21300)
API const char *ncclGetLastError(struct communicator *unused) {
  static _Thread_local char copy[sizeof last_error];
  (void)unused;
  pthread_mutex_lock(&lock);
  strcpy(copy, version() >= 21300 ? last_error : "");
  pthread_mutex_unlock(&lock);
  return copy;
}
#endif
