// NCCL's calls. Each takes the function's address first, and returns NCCL's status.
#include "bridge.h"
#include "nccl_abi.h"

typedef void *comm;
typedef void *stream;

static struct nccl_unique_id read_id(JNIEnv *env, jbyteArray bytes) {
  struct nccl_unique_id id;
  (*env)->GetByteArrayRegion(env, bytes, 0, sizeof id, (jbyte *)&id);
  return id;
}

ENTRY(jstring, Nccl, lastError, jlong function) {
  return (*env)->NewStringUTF(env, CALL(function, const char *, comm)(NULL));
}

ENTRY(jint, Nccl, uniqueId, jlong function, jbyteArray bytes) {
  struct nccl_unique_id id = {0};
  int status = CALL(function, int, struct nccl_unique_id *)(&id);
  (*env)->SetByteArrayRegion(env, bytes, 0, sizeof id, (jbyte *)&id);
  return status;
}

ENTRY(jint, Nccl, initBlocking, jlong function, jlong result, jint size, jbyteArray id, jint rank) {
  return CALL(function, int, comm *, int, struct nccl_unique_id, int)(pointer(result), size,
                                                                      read_id(env, id), rank);
}

ENTRY(jint, Nccl, initNonBlocking, jlong function, jlong result, jint size, jbyteArray id,
      jint rank) {
  struct nccl_config config = nccl_config(0);
  return CALL(function, int, comm *, int, struct nccl_unique_id, int, struct nccl_config *)(
      pointer(result), size, read_id(env, id), rank, &config);
}

ENTRY(jint, Nccl, splitBlocking, jlong function, jlong parent, jint rank, jlong result) {
  struct nccl_config config = nccl_config(1);
  return CALL(function, int, comm, int, int, comm *, struct nccl_config *)(
      pointer(parent), 0, rank, pointer(result), &config);
}

ENTRY(jint, Nccl, asyncError, jlong function, jlong handle) {
  int error = 0;
  int status = CALL(function, int, comm, int *)(pointer(handle), &error);
  return status ? status : error;
}

ENTRY(jint, Nccl, countRanks, jlong function, jlong handle) {
  int unused;
  return CALL(function, int, comm, int *)(pointer(handle), &unused);
}

// Allreduce, reduce-scatter and broadcast, which differ only in what `option` means.
ENTRY(jint, Nccl, collective, jlong function, jlong send, jlong receive, jlong count, jint element,
      jint option, jlong handle, jlong queue) {
  return CALL(function, int, void *, void *, size_t, int, int, comm, stream)(
      pointer(send), pointer(receive), (size_t)count, element, option, pointer(handle),
      pointer(queue));
}

ENTRY(jint, Nccl, reduce, jlong function, jlong values, jlong count, jint element, jint op,
      jint root, jlong handle, jlong queue) {
  return CALL(function, int, void *, void *, size_t, int, int, int, comm, stream)(
      pointer(values), pointer(values), (size_t)count, element, op, root, pointer(handle),
      pointer(queue));
}

ENTRY(jint, Nccl, allGather, jlong function, jlong part, jlong whole, jlong bytes, jlong handle,
      jlong queue) {
  return CALL(function, int, void *, void *, size_t, int, comm, stream)(
      pointer(part), pointer(whole), (size_t)bytes, NCCL_UINT8, pointer(handle), pointer(queue));
}

// A send or a receive.
ENTRY(jint, Nccl, transfer, jlong function, jlong values, jlong bytes, jint peer, jlong handle,
      jlong queue) {
  return CALL(function, int, void *, size_t, int, int, comm, stream)(
      pointer(values), (size_t)bytes, NCCL_UINT8, peer, pointer(handle), pointer(queue));
}
