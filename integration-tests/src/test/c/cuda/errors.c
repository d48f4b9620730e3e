// The names and descriptions of statuses.
#include "driver.h"

#define STATUS_ROW(name, code, text) {code, "CUDA_ERROR_" #name, text},
static const struct status {
  int code;
  const char *name, *text;
} statuses[] = {{SUCCESS, "CUDA_SUCCESS", "no error"}, STATUSES(STATUS_ROW)};

static struct status find_status(int code) {
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
    if (statuses[i].code == code) return statuses[i];
  }
  return (struct status){0};
}

API int cuGetErrorName(int code, const char **name) {
  *name = find_status(code).name;
  return *name ? SUCCESS : INVALID_VALUE;
}

API int cuGetErrorString(int code, const char **text) {
  *text = find_status(code).text;
  return *text ? SUCCESS : INVALID_VALUE;
}
