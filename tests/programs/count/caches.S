/* A program without libc whose misses follow from the geometry. */
    .intel_syntax noprefix
    .text

    .globl _start
    .type _start, @function
_start:
    mov edx, 16384
    call reads_twice
    call writes_across_lines
    call alternates
    xor edi, edi
    mov eax, 60
    syscall
    .size _start, . - _start

/* One read in each line of the first EDX bytes, twice over. */
    .type reads_twice, @function
reads_twice:
    lea rsi, [rip + data]
    mov edi, 2
1:  xor ecx, ecx
2:  mov eax, [rsi + rcx]
    add ecx, 64
    cmp ecx, edx
    jb 2b
    dec edi
    jnz 1b
    ret
    .size reads_twice, . - reads_twice

/* 10 writes that each span two new lines, 10 to the second of those, and a `rep` over 4 more lines. */
    .type writes_across_lines, @function
writes_across_lines:
    lea rdi, [rip + data + 32768]
    mov ecx, 10
1:  mov [rdi + 60], rax
    add [rdi + 100], eax
    add rdi, 128
    loop 1b
    mov ecx, 32
    rep stosq
    ret
    .size writes_across_lines, . - writes_across_lines

/* An indirect jump that never goes where it went last, 100 times. */
    .type alternates, @function
alternates:
    lea rax, [rip + 2f]
    lea rdx, [rip + 3f]
    mov ecx, 100
1:  xchg rax, rdx
    jmp rax
2:  nop
3:  dec ecx
    jnz 1b
    ret
    .size alternates, . - alternates

    .bss
    .p2align 12
data: .skip 65536

    .section .note.GNU-stack, "", @progbits
