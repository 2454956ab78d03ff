#include "layout.h"

#ifdef __aarch64__
    .text

#include "function.inc"

/* Any call may change x16 and x17, as a linker's veneer does. */
#define FRAME 160

.macro PAIRS operation
    \operation x0, x1, [sp, 16]
    \operation x2, x3, [sp, 32]
    \operation x4, x5, [sp, 48]
    \operation x6, x7, [sp, 64]
    \operation x8, x9, [sp, 80]
    \operation x10, x11, [sp, 96]
    \operation x12, x13, [sp, 112]
    \operation x14, x15, [sp, 128]
    \operation x16, x18, [sp, 144]
.endm

.macro OPEN_FRAME size
    sub sp, sp, \size
    .cfi_def_cfa_offset \size
    stp x29, x30, [sp]
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
.endm

.macro CLOSE_FRAME size
    ldp x29, x30, [sp]
    add sp, sp, \size
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.endm

/* The trampoline has its probe in x16. */
FUNCTION probe_entry
    OPEN_FRAME FRAME
    PAIRS stp
    mov x0, x16
    add x1, sp, FRAME
    mov x2, x30
    ldr x3, [sp]
    bl call_enter
    mov x17, x0
    PAIRS ldp
    CLOSE_FRAME FRAME
    ldr x16, [x16]
    cbz x17, 1f
    br x17
1:  br x16
END probe_entry

/* x16 leads to the real return address. */
FUNCTION probe_exit
    ldrsw x17, [x16]
    ldr x30, [x16, x17]
    OPEN_FRAME FRAME
    PAIRS stp
    add x0, sp, FRAME
    bl call_leave
    PAIRS ldp
    CLOSE_FRAME FRAME
    ret
END probe_exit

/* A stub has no frame. libgcc tells frames apart by their CFAs, so that is given one more than it is. */
FUNCTION stubs
    .cfi_personality 0x1b, call_unwind
    .cfi_def_cfa sp, 1
    .cfi_escape 0x16, 31, 2, 0x31, 0x1c /* sp = CFA - 1 */
    /* x30 = *(word + *word), where word is 8 past the unsigned x30:
     * breg30 8, lit16, shl, lit16, shr, dup, deref_size 4, plus, deref */
    .cfi_escape 0x16, 30, 11, 0x8e, 8, 0x40, 0x24, 0x40, 0x25, 0x12, 0x94, 4, 0x22, 0x06
    .set index, 0
    .rept STUB_COUNT
    blr x16
    adr x16, . + 8
    b probe_exit
    .word stub_destinations + 8 * index - .
    .set index, index + 1
    .endr
END stubs

#define VECTOR_FRAME 528

.macro VECTORS operation
    add x9, sp, 16
    \operation {v0.2d - v3.2d}, [x9], 64
    \operation {v4.2d - v7.2d}, [x9], 64
    \operation {v8.2d - v11.2d}, [x9], 64
    \operation {v12.2d - v15.2d}, [x9], 64
    \operation {v16.2d - v19.2d}, [x9], 64
    \operation {v20.2d - v23.2d}, [x9], 64
    \operation {v24.2d - v27.2d}, [x9], 64
    \operation {v28.2d - v31.2d}, [x9], 64
.endm

FUNCTION call_saving_vectors
    OPEN_FRAME VECTOR_FRAME
    VECTORS st1
    mov x2, x0
    mov x0, x1
    blr x2
    VECTORS ld1
    CLOSE_FRAME VECTOR_FRAME
    ret
END call_saving_vectors
#endif

    .section .note.GNU-stack, "", %progbits
