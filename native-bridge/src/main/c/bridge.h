// The shape that every entry point shares.
#pragma once

#define _GNU_SOURCE
#include <jni.h>
#include <stdint.h>

#define UNUSED __attribute__((unused))
#define ENTRY(result, owner, name, ...)                              \
  JNIEXPORT result JNICALL Java_io_gradring_bridge_##owner##_##name( \
      UNUSED JNIEnv *env, UNUSED jclass type, ##__VA_ARGS__)

static inline void *pointer(jlong address) { return (void *)(intptr_t)address; }
static inline jlong address_of(const void *target) { return (jlong)(intptr_t)target; }

// Libraries are called through addresses that Java looked up once with SharedLibrary.symbol.
#define CALL(function, result, ...) ((result(*)(__VA_ARGS__))pointer(function))
