/* What happens around the GL, GLX and EGL commands that have a role. */
#include "gl/context.h"
#include "gl/gpu_time.h"
#include "gl/uploads.h"

/* Tells the Vulkan layer that the presents under a GL driver such as Zink are not frames of their own. */
__attribute__((visibility("default"))) bool hotlens_gl_marks_frames;

void api_before(const struct call *call)
{
    if (call->command->role == ROLE_SWAP)
        __atomic_store_n(&hotlens_gl_marks_frames, true, __ATOMIC_RELAXED);
    if (context_lists())
        lists_before(context_lists(), call);
    gpu_time_before(call);
}

void api_after(struct call *call)
{
    switch (call->command->role) {
    case ROLE_GET_ADDRESS:
        if (call->result)
            call->result = (uintptr_t)stub_for(command_find((char *)call_argument(call, 0, 0)), (void *)call->result);
        return;
    case ROLE_CREATE_CONTEXT: /* closing a display destroys its contexts unseen, and their handles come again */
        context_forget(call->result);
        return;
    case ROLE_DESTROY_CONTEXT:
        context_forget(call_argument(call, 0, 0));
        return;
    case ROLE_MAKE_CURRENT:
        if ((uint32_t)call->result)
            context_make_current(call_argument(call, 0, 0), call);
        break;
    }
    if (context_lists())
        lists_after(context_lists(), call);
    gpu_time_after(call);
    uploads_count(call);
    if (call->command->role == ROLE_SWAP)
        hl_frame();
}
