// The mode in which the driver interprets a module's PTX. PtxMode.java turns it on.
#pragma once

#include "../driver.h"

#define THREADS_PER_BLOCK 256
#define LARGEST_GRID 1024

// mode.c
bool ptx_mode_is_on(void);
uint64_t ptx_seed(void);
int ptx_block_limit(void);
// Reports a violation, keeps its text for PtxMode, and returns `status`.
int ptx_record_finding(int status, const char *text);
void ptx_record_launch(const char *kernel);
void ptx_record_loads(device_address allocation, size_t bytes, int64_t sectors);

// launch.c. A ptx_module holds the device variables of one loaded module.
struct ptx_module;
int ptx_load(const char *text, struct ptx_module **module);
// The variables last until the module's queued launches have run.
void ptx_unload(struct ptx_module *module);
int ptx_prepare_launch(struct ptx_module *module, const char *kernel, int blocks,
                       const void *parameter, struct work **work);
