// Modules and launches. The PTX only says which kernels exist and their host builds do the work,
// unless a test has asked for the interpreter in ptx/.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "kernels.h"
#include "ptx/mode.h"

extern struct kernel_entry __start_gradring_kernels[], __stop_gradring_kernels[];

struct module {
  struct resource resource;
  char *ptx;
  struct ptx_module *interpreted;  // null until the interpreter needs it
};

struct function {
  struct module *module;
  const struct kernel_entry *kernel;  // null if it exists only as PTX
  char name[];
};

struct launch {
  struct work work;
  const struct kernel_entry *kernel;
  uint64_t words[];
};

API int cuModuleLoadData(struct module **module, const char *ptx) {
  TRY(sim_require_context(__func__));
  if (!ptx || !strstr(ptx, ".version"))
    return sim_violation(INVALID_IMAGE, "%s: not PTX", __func__);
  int driver;
  TRY(cuDriverGetVersion(&driver));
  if (driver < 11000 && atof(strstr(ptx, ".version") + strlen(".version")) > 6.5)
    return sim_violation(INVALID_IMAGE, "%s: CUDA 10.2 takes PTX 6.5 at most", __func__);
  sim_implicit_sync();
  struct ptx_module *interpreted = NULL;
  if (ptx_mode_is_on()) TRY(ptx_load(ptx, &interpreted));
  *module = sim_create(MODULE, sizeof **module);
  (*module)->interpreted = interpreted;
  (*module)->ptx = strcpy(sim_allocate(strlen(ptx) + 1), ptx);
  return SUCCESS;
}

API int cuModuleUnload(struct module *module) {
  TRY(sim_check(__func__, module, MODULE));
  TRY(sim_destroy(__func__, module));
  free(module->ptx);
  if (module->interpreted) ptx_unload(module->interpreted);
  return SUCCESS;
}

static const struct kernel_entry *find_host_build(const char *name) {
  for (struct kernel_entry *k = __start_gradring_kernels; k < __stop_gradring_kernels; k++) {
    if (!strcmp(k->name, name)) return k;
  }
  return NULL;
}

static int no_host_build(const char *caller, const char *name) {
  return sim_violation(NOT_FOUND, "%s: kernels.h has no kernel %s", caller, name);
}

int find_function(const char *caller, struct function **function, struct module *module,
                  const char *name) {
  TRY(sim_check(caller, module, MODULE));
  char declaration[256];
  snprintf(declaration, sizeof declaration, ".entry %s(", name);
  if (!strstr(module->ptx, declaration)) {
    return sim_violation(NOT_FOUND, "%s: the PTX has no entry %s", caller, name);
  }
  const struct kernel_entry *kernel = find_host_build(name);
  if (!kernel && !ptx_mode_is_on()) return no_host_build(caller, name);
  *function = sim_allocate(sizeof **function + strlen(name) + 1);
  (*function)->module = module;
  (*function)->kernel = kernel;
  strcpy((*function)->name, name);
  return SUCCESS;
}

API int cuModuleGetFunction(struct function **function, struct module *module, const char *name) {
  TRY(find_function(__func__, function, module, name));
  sim_implicit_sync();  // Drivers load each kernel lazily.
  return SUCCESS;
}

static bool run_launch(struct work *work) {
  struct launch *launch = (struct launch *)work;
  launch->kernel->run(launch->words);
  return true;
}

// No count or ordinary double looks like a device address, so the words need no types.
static int translate_words(struct launch *launch) {
  for (size_t i = 0; i < launch->kernel->argument_bytes / sizeof *launch->words; i++) {
    char *backing;
    if (!is_device_address(launch->words[i])) continue;
    TRY(sim_translate(launch->kernel->name, launch->words[i], 0, &backing));
    launch->words[i] = (uintptr_t)backing;
  }
  return SUCCESS;
}

static int prepare_host_build(struct function *function, const void *parameter,
                              struct work **work) {
  const struct kernel_entry *kernel = function->kernel;
  if (!kernel) return no_host_build("cuLaunchKernel", function->name);
  struct launch *launch = sim_allocate(sizeof *launch + kernel->argument_bytes);
  launch->work.step = run_launch;
  launch->kernel = kernel;
  memcpy(launch->words, parameter, kernel->argument_bytes);
  int status = translate_words(launch);
  if (status) {
    free(launch);
    return status;
  }
  *work = &launch->work;
  return SUCCESS;
}

static int prepare_interpreted(struct function *function, int blocks, const void *parameter,
                               struct work **work) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  struct module *module = function->module;
  pthread_mutex_lock(&lock);
  int status = module->interpreted ? SUCCESS : ptx_load(module->ptx, &module->interpreted);
  pthread_mutex_unlock(&lock);
  TRY(status);
  return ptx_prepare_launch(module->interpreted, function->name, blocks, parameter, work);
}

API int cuLaunchKernel(struct function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       struct stream *stream, void **parameters, void **extra) {
  (void)shared_bytes;
  TRY(sim_check(__func__, function ? function->module : NULL, MODULE));
  TRY(sim_resolve_stream(__func__, &stream));
  if (grid_x < 1 || grid_x > LARGEST_GRID || grid_y != 1 || grid_z != 1 ||
      block_x != THREADS_PER_BLOCK || block_y != 1 || block_z != 1) {
    return sim_violation(INVALID_VALUE, "%s: a grid of %ux%ux%u with blocks of %ux%ux%u",
                         function->name, grid_x, grid_y, grid_z, block_x, block_y, block_z);
  }
  if (!parameters || !parameters[0] || extra) {
    return sim_violation(INVALID_VALUE, "%s: takes one parameter and no extras", function->name);
  }
  while (sim_has_fault(sim_current_device(), FULL_QUEUE)) sim_pause();
  struct work *work = NULL;
  TRY(ptx_mode_is_on() ? prepare_interpreted(function, grid_x, parameters[0], &work)
                       : prepare_host_build(function, parameters[0], &work));
  sim_counters.kernel_launches++;
  if (!ptx_mode_is_on()) log_launch(function->name, grid_x);
  sim_enqueue(stream, work);
  return SUCCESS;
}
