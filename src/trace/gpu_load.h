/* How busy the GPUs are: for a command's processes from DRM fdinfo, and for whole devices from amdgpu's sysfs. */
#pragma once

#include "trace/trace.h"

struct gpu_load;

/* The name's last word is the unit. */
typedef void gpu_gauge_taker(void *context, const char *name, double value);

/* `root` is the folder that holds proc and sys. */
struct gpu_load *gpu_load_new(const char *root);
void gpu_load_free(struct gpu_load *load);

/* Gives the gauges of `pid` and its descendants, by name. Engines' loads are those since the previous call. */
void gpu_load_poll(struct gpu_load *load, pid_t pid, uint64_t now_ns, gpu_gauge_taker *take, void *context);

/* Polls during a trace. With `is_asked_for`, the trace says so if there was nothing to read. */
struct trace_source gpu_load_source(bool is_asked_for);
