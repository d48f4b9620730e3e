// The driver's call for the UUID of a MIG slice, which JCuda lacks.
#include "bridge.h"

ENTRY(jint, Cuda, uuid, jlong function, jint device, jbyteArray bytes) {
  jbyte uuid[16] = {0};
  int status = CALL(function, int, jbyte *, int)(uuid, device);
  (*env)->SetByteArrayRegion(env, bytes, 0, sizeof uuid, uuid);
  return status;
}
