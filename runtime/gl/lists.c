#include "gl/lists.h"

#include <GL/gl.h>

/* Contexts may share their lists, so these are of the whole process. */
static _Atomic bool has_unbalanced_list;
static _Atomic bool listed_queries[UINT16_MAX + 1]; /* by a name's low bits */

bool lists_may_use_query(unsigned query)
{
    return listed_queries[(uint16_t)query];
}

void lists_before(struct list_state *state, const struct call *call)
{
    switch (call->command->role) {
    case ROLE_GET_ADDRESS:
    case ROLE_CREATE_CONTEXT:
    case ROLE_DESTROY_CONTEXT:
    case ROLE_CALL_LIST:
    case ROLE_END:
        break;
    default: /* not allowed inside a primitive */
        if (state->place == MAYBE_INSIDE_PRIMITIVE)
            state->place = OUTSIDE_PRIMITIVE;
    }
}

static void note_compiled(struct list_state *state, const struct call *call)
{
    switch (call->command->role) {
    case ROLE_BEGIN:
        state->list_has_begun = true;
        break;
    case ROLE_END:
    case ROLE_END_LIST:
        if (state->list_has_begun != (call->command->role == ROLE_END))
            has_unbalanced_list = true;
        state->list_has_begun = false;
        break;
    case ROLE_USE_QUERY:
        listed_queries[(uint16_t)call_argument(call, 0, 0)] = true;
        break;
    }
}

static void note_executed(struct list_state *state, const struct call *call)
{
    switch (call->command->role) {
    case ROLE_BEGIN:
        state->place = INSIDE_PRIMITIVE;
        break;
    case ROLE_END:
        state->place = OUTSIDE_PRIMITIVE;
        break;
    case ROLE_CALL_LIST:
        if (has_unbalanced_list)
            state->place = MAYBE_INSIDE_PRIMITIVE;
        break;
    case ROLE_NEW_LIST: { /* one that the GL refuses starts no list */
        GLenum mode = call_argument(call, 1, 0);
        if (!state->mode && state->place == OUTSIDE_PRIMITIVE && (GLuint)call_argument(call, 0, 0) &&
            (mode == GL_COMPILE || mode == GL_COMPILE_AND_EXECUTE))
            state->mode = mode;
        break;
    }
    }
}

void lists_after(struct list_state *state, const struct call *call)
{
    if (state->mode)
        note_compiled(state, call);
    if (state->mode != GL_COMPILE)
        note_executed(state, call);
    if (call->command->role == ROLE_END_LIST && state->place != INSIDE_PRIMITIVE)
        state->mode = 0;
}
