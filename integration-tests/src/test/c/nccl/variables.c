// The variables that change how a communicator works. As in NCCL, a number is read once in a
// process, when a communicator first starts, and a text is read at every start.
#include <stdlib.h>
#include <string.h>

#include "library.h"

static long blocking, runtime_connect;

static long number(const char *name, long otherwise) {
  const char *text = getenv(name);
  return text && *text ? strtol(text, NULL, 0) : otherwise;
}

static void read_numbers(void) {
  blocking = number("NCCL_COMM_BLOCKING", -1);
  runtime_connect = number("NCCL_RUNTIME_CONNECT", 1);
}

void apply_variables(struct communicator *c) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_numbers);
  if (version() >= 21400 && blocking == 1) c->blocking = true;
  if (version() >= 21700 && blocking == 0) c->blocking = false;
  c->connects_lazily = version() >= 22200 && runtime_connect;
  const char *mode = getenv("NCCL_LAUNCH_MODE");
  c->launches_in_group =
      version() < 20900 ? !mode || strcmp(mode, "PARALLEL") : mode && !strcmp(mode, "GROUP");
  // Before sends came, every launch waited for the process's other ranks, in any mode.
  c->launches_in_group |= version() < 2700;
}
