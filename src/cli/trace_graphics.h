/* The options of `trace` for OpenGL, Vulkan and GPU load. */
#pragma once

#include "cli/options.h"
#include "trace/trace.h"

struct graphics_settings {
    bool gl, vulkan, gpu_load;
    const char *gpu_time;
};

extern const struct option_spec graphics_options[];

bool graphics_settle(const struct graphics_settings *settings, struct trace_plan *plan, GError **error);
