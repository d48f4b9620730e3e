// hipRTC. It compiles nothing: the code is the PTX in the file SIMULATED_HIP_CODE, or else the
// shipped PTX, of which the driver then reads only the kernels' names.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../simulator.h"
#include "types.h"

enum { SUCCESS = 0, INVALID_INPUT = 3, COMPILATION = 6 };

struct _hiprtcProgram {
  const char *log;
  char *code;
};

API hiprtcResult hiprtcCreateProgram(hiprtcProgram *program, const char *source, const char *name,
                                     int count, const char **headers, const char **names) {
  if (!source || !name || count < 1 || !headers[count - 1] || !names[count - 1])
    return INVALID_INPUT;
  *program = sim_allocate(sizeof **program);
  (*program)->log = "";
  sim_counters.live_resources++;
  return SUCCESS;
}

API hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char **options) {
  const char *path = getenv("SIMULATED_HIP_CODE");
  bool has_target = false;
  while (count--) has_target |= !strcmp(options[count], "--offload-arch=" ARCHITECTURE);
  FILE *ptx = has_target ? fopen(path ? path : SHIPPED_PTX, "re") : NULL;
  if (!ptx) {
    program->log = "error: no code for this target";
    return COMPILATION;
  }
  size_t bytes;
  FILE *code = open_memstream(&program->code, &bytes);
  fputs(CODE_HEADER, code);
  for (int c; (c = getc_unlocked(ptx)) != EOF;) putc_unlocked(c, code);
  fclose(code);
  fclose(ptx);
  return SUCCESS;
}

API hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t *bytes) {
  *bytes = strlen(program->log);
  return SUCCESS;
}

API hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char *log) {
  memcpy(log, program->log, strlen(program->log));
  return SUCCESS;
}

API hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t *bytes) {
  *bytes = strlen(program->code) + 1;
  return SUCCESS;
}

API hiprtcResult hiprtcGetCode(hiprtcProgram program, char *code) {
  strcpy(code, program->code);
  return SUCCESS;
}

API hiprtcResult hiprtcDestroyProgram(hiprtcProgram *program) {
  free((*program)->code);
  free(*program);
  sim_counters.live_resources--;
  return SUCCESS;
}

API const char *hiprtcGetErrorString(hiprtcResult status) {
  return (int)status == COMPILATION ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR_INVALID_INPUT";
}
