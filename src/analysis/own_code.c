#include "analysis/own_code.h"

static bool has_line(const struct frame *frame)
{
    return frame->file != NO_ID && frame->line;
}

bool frame_is_own_line(const struct profile *profile, const struct frame *frame)
{
    static const char *const runtime_folders[] = {"/usr/include/", "/include/c++/", "/usr/lib/",
                                                  "/rustc/",       "/sysdeps/",     "/nptl/"};
    for (size_t i = 0; has_line(frame) && i < G_N_ELEMENTS(runtime_folders); i++)
        if (strstr(string_pool_text(&profile->strings, frame->file), runtime_folders[i]))
            return false;
    return has_line(frame);
}

bool module_is_own(const struct module *module)
{
    const char *path = module->identity.path;
    if (module->kind != MODULE_LIBRARY)
        return module->kind != MODULE_KERNEL && module->kind != MODULE_UNKNOWN;
    return path && !g_str_has_prefix(path, "/usr/lib") && !g_str_has_prefix(path, "/lib") &&
           !g_str_has_prefix(path, "/system/") && !g_str_has_prefix(path, "/apex/") && *path != '[';
}

/* Code without lines, such as a stub or a library that was linked in, gives way to a caller that has them. */
struct own_site own_site_of(const struct profile *profile, uint32_t stack)
{
    struct own_site best = {*location_frames(profile, stack_leaf(profile, stack)), NO_ID, .node = stack};
    bool has_user_frame = false;
    uint32_t callee = NO_ID;
    for (uint32_t node = stack; node >= ROOT_COUNT; node = profile->stacks.nodes.items[node].parent) {
        const struct location *location = stack_leaf(profile, node);
        const struct module *module = profile_module(profile, location->module);
        bool is_own = module_is_own(module);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            const struct frame *frame = &location_frames(profile, location)[i];
            struct own_site site = {*frame, callee, node, is_own};
            if (is_own && frame_is_own_line(profile, frame))
                return site;
            site.is_own &= !has_line(frame);
            if (module->kind != MODULE_KERNEL && (!has_user_frame || site.is_own > best.is_own))
                best = site;
            has_user_frame |= module->kind != MODULE_KERNEL;
            callee = frame->function;
        }
    }
    return best;
}
