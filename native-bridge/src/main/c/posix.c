// The few system calls that Java 17 cannot make. A negative result is -errno.
#include "bridge.h"
// bridge.h comes first: it selects the GNU interfaces.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MEMFD_CLOSE_ON_EXEC 1

static jlong or_errno(long result) { return result < 0 ? -errno : result; }

// Text arrives as bytes that end in a zero.
#define WITH_TEXT(name, bytes)                   \
  char name[(*env)->GetArrayLength(env, bytes)]; \
  (*env)->GetByteArrayRegion(env, bytes, 0, (jsize)sizeof name, (jbyte *)name)

ENTRY(jlong, Posix, dlopen, jbyteArray name) {
  WITH_TEXT(file, name);
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const char *reason = dlerror();
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/io/IOException"), reason);
  }
  return address_of(library);
}

ENTRY(jboolean, Posix, isLoaded, jbyteArray name) {
  WITH_TEXT(file, name);
  return dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

ENTRY(jlong, Posix, dlsym, jlong library, jbyteArray name) {
  WITH_TEXT(symbol, name);
  return address_of(dlsym(pointer(library), symbol));
}

ENTRY(jstring, Posix, fileOf, jlong symbol) {
  Dl_info info;
  return (*env)->NewStringUTF(env, dladdr(pointer(symbol), &info) ? info.dli_fname : "");
}

// Sets a variable, or removes it if `assignment` has no '='. Returns 0.
// libc's setenv and unsetenv free or shift the array that getenv may be reading on another thread.
// So this publishes a changed copy, and frees nothing.
ENTRY(jlong, Posix, putenv, jbyteArray assignment) {
  WITH_TEXT(text, assignment);
  size_t name_length = strcspn(text, "="), count = 0, kept = 0;
  char **old = environ;
  while (old && old[count]) count++;
  size_t array_bytes = (count + 2) * sizeof *old;
  char **copy = calloc(1, array_bytes + sizeof text);
  if (!copy) return -ENOMEM;
  for (size_t i = 0; i < count && old[i]; i++) {
    if (strncmp(old[i], text, name_length) || old[i][name_length] != '=') copy[kept++] = old[i];
  }
  if (text[name_length]) copy[kept] = strcpy((char *)copy + array_bytes, text);
  __atomic_store_n(&environ, copy, __ATOMIC_RELEASE);
  return 0;
}

ENTRY(jstring, Posix, getenv, jbyteArray name) {
  WITH_TEXT(key, name);
  const char *value = getenv(key);
  return value ? (*env)->NewStringUTF(env, value) : NULL;
}

ENTRY(jstring, Posix, strerror, jint code) {
  char buffer[256];
  return (*env)->NewStringUTF(env, strerror_r(code, buffer, sizeof buffer));
}

ENTRY(jlong, Posix, pipe) {
  int ends[2];
  return pipe2(ends, O_CLOEXEC) < 0 ? -errno : ends[1];
}

// A mask is an array of any length, since cpu_set_t ends at 1,024 CPUs.
ENTRY(jlong, Posix, getAffinity, jint thread, jlongArray mask) {
  jsize length = (*env)->GetArrayLength(env, mask);
  jlong words[length];
  if (sched_getaffinity(thread, sizeof words, (cpu_set_t *)words) < 0) return -errno;
  (*env)->SetLongArrayRegion(env, mask, 0, length, words);
  return 0;
}

ENTRY(jlong, Posix, putAffinity, jint thread, jlongArray mask) {
  jsize length = (*env)->GetArrayLength(env, mask);
  jlong words[length];
  (*env)->GetLongArrayRegion(env, mask, 0, length, words);
  return or_errno(sched_setaffinity(thread, sizeof words, (cpu_set_t *)words));
}

ENTRY(jlong, Posix, getCpu) { return or_errno(sched_getcpu()); }

// Java has no such socket option, and shows a channel's descriptor only to native code.
ENTRY(jlong, Posix, putCongestionControl, jobject channel, jbyteArray name) {
  WITH_TEXT(algorithm, name);
  jmethodID getter =
      (*env)->GetMethodID(env, (*env)->GetObjectClass(env, channel), "getFDVal", "()I");
  int file = getter ? (*env)->CallIntMethod(env, channel, getter) : -1;
  (*env)->ExceptionClear(env);
  return or_errno(
      setsockopt(file, IPPROTO_TCP, TCP_CONGESTION, algorithm, (socklen_t)strlen(algorithm)));
}

ENTRY(jlong, Posix, createMemoryFile) {
  long file = syscall(SYS_memfd_create, "gradring", MEMFD_CLOSE_ON_EXEC);
  if (file >= 0) fchmod((int)file, S_IRUSR | S_IWUSR);
  return or_errno(file);
}

ENTRY(jlong, Posix, open, jbyteArray name) {
  WITH_TEXT(path, name);
  return or_errno(open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

ENTRY(jlong, Posix, read, jint file, jlong offset, jlong target, jlong bytes) {
  return or_errno(pread(file, pointer(target), (size_t)bytes, offset));
}

ENTRY(void, Posix, close, jint file) { close(file); }

ENTRY(jlong, Posix, reserve, jint file, jlong offset, jlong bytes) {
  return or_errno(TEMP_FAILURE_RETRY(fallocate(file, 0, offset, bytes)));
}

ENTRY(void, Posix, discard, jint file, jlong offset, jlong bytes) {
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
}

ENTRY(jlong, Posix, map, jint file, jlong offset, jlong bytes) {
  void *mapped = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  return mapped == MAP_FAILED ? -errno : address_of(mapped);
}

ENTRY(void, Posix, unmap, jlong address, jlong bytes) { munmap(pointer(address), (size_t)bytes); }

ENTRY(void, Posix, adviseHugePages, jlong address, jlong bytes) {
  jlong first_page = address & -(jlong)getpagesize();
  madvise(pointer(first_page), (size_t)(address - first_page + bytes), MADV_HUGEPAGE);
}
