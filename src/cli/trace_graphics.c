#include "cli/trace_graphics.h"

#include "trace/gpu_load.h"

static const char *const gpu_time_names[] = {"batches", "calls", "off", NULL};

static bool take_gpu_time(void *field, const char *text, GError **error)
{
    unsigned choice;
    if (!parse_choice(text, gpu_time_names, &choice, error))
        return false;
    *(const char **)field = gpu_time_names[choice];
    return true;
}

#define FIELD(name) offsetof(struct graphics_settings, name)

const struct option_spec graphics_options[] = {
    OPTION_HEADING("Graphics"),
    {"gl", 0, NULL, take_flag, FIELD(gl), .help = "time every OpenGL, OpenGL ES, GLX and EGL call"},
    {"gpu-time", 0, "WHAT", take_gpu_time, FIELD(gpu_time),
     .help = "what --gl times on the GPU: batches (the default), calls or off", .choices = gpu_time_names},
    {"vulkan", 0, NULL, take_flag, FIELD(vulkan), .help = "time every Vulkan call"},
    {"gpu-load", 0, NULL, take_flag, FIELD(gpu_load), .help = "poll the GPU's load; --gl and --vulkan imply it"},
    {0},
};

/* Puts `item` after what the variable has. Vulkan's last layer is the nearest to the driver. */
static void extend_variable(struct trace_plan *plan, const char *variable, const char *item)
{
    const char *list = g_getenv(variable);
    g_autofree char *setting = g_strconcat(variable, "=", list ? list : "", list && *list ? ":" : "", item, NULL);
    append_word(&plan->environment, setting);
}

static bool add_gl(const struct graphics_settings *settings, struct trace_plan *plan, GError **error)
{
    g_autofree char *library = trace_runtime_path("libhotlens-gl.so", error);
    if (!library)
        return false;
    append_word(&plan->preloads, library);
    if (settings->gpu_time) {
        g_autofree char *setting = g_strconcat("HOTLENS_GPU_TIME=", settings->gpu_time, NULL);
        append_word(&plan->environment, setting);
    }
    return true;
}

static bool add_vulkan(struct trace_plan *plan, GError **error)
{
    g_autofree char *folder = trace_runtime_path("vulkan", error);
    if (!folder)
        return false;
    if (strchr(folder, ':'))
        return fail(error, "cannot add the layer in %s: Vulkan's loader takes no colon in a path", folder);
    /* The loader ignores the second variable when the first is set. */
    extend_variable(plan, g_getenv("VK_LAYER_PATH") ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", folder);
    extend_variable(plan, "VK_INSTANCE_LAYERS", "VK_LAYER_HOTLENS_trace");
    return true;
}

bool graphics_settle(const struct graphics_settings *settings, struct trace_plan *plan, GError **error)
{
    if (settings->gpu_time && !settings->gl)
        return fail_as(error, ERROR_USAGE, "--gpu-time needs --gl");
    if (settings->gl || settings->vulkan || settings->gpu_load)
        vec_push(&plan->sources, gpu_load_source(settings->gpu_load));
    return (!settings->gl || add_gl(settings, plan, error)) && (!settings->vulkan || add_vulkan(plan, error));
}
