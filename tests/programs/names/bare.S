/* Assembly with the symbols that people really write. It is linked but never run. */
    .text
    .globl sized, __sized_internal, unsized
    .type sized, @function
    .type __sized_internal, @function
__sized_internal:
sized:
    .fill 16, 1, 0x90
    .size sized, 16
    .size __sized_internal, 16
    .fill 16, 1, 0x90 /* belongs to no symbol */
unsized:
    .fill 32, 1, 0x90
    .cfi_startproc /* a function whose symbol was stripped */
    .fill 16, 1, 0x90
    .cfi_endproc
    .section .note.GNU-stack, "", @progbits
