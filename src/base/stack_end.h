/* Why a call stack ends where it does. Recordings store these numbers: add to the end, and change none. */
#pragma once

enum stack_end {
    STACK_COMPLETE,             /* it reaches the entry point of its thread */
    STACK_CUT_COPY_TOO_SMALL,   /* it is deeper than the bytes that were copied */
    STACK_CUT_NO_UNWIND_INFO,   /* no rule for this code, and none could be proved from its instructions */
    STACK_CUT_NO_BINARY,        /* the file is missing, or is not the one that ran */
    STACK_CUT_GENERATED_CODE,   /* JIT code that keeps no frame pointer */
    STACK_CUT_BAD_FRAME,        /* a rule led outside the stack or to something that is not code */
    STACK_CUT_NO_FRAME_POINTER, /* a frame-pointer or branch-record walk stopped short */
    STACK_CUT_UNREADABLE,       /* the kernel gave no registers or could not copy the stack */
    STACK_CUT_ARCHITECTURE,     /* code of an architecture that is not unwound */
    STACK_CUT_TOO_DEEP,         /* more frames than a record holds */
    STACK_CUT_OTHER_STACK,      /* the callers are on a stack that was not copied: sigaltstack, Go's system stack */
    STACK_END_COUNT
};
