/* Runs two instructions and then THING, which the test defines, and exits with 0. */
    .intel_syntax noprefix
    .text
    .globl _start
    .type _start, @function
_start:
    mov eax, 20
    xor ecx, ecx
    THING
    xor edi, edi
    mov eax, 60
    syscall
    .size _start, . - _start

    .section .note.GNU-stack, "", @progbits
