/* A program without libc. The comment on each function gives its instructions, counted by hand. It exits with 0 if
 * every check held. */
    .intel_syntax noprefix

.macro FUNCTION name
    .text
    .globl \name
    .type \name, @function
\name:
.endm

.macro END name
    .size \name, . - \name
.endm

FUNCTION _start /* 17 */
    call thousand_rounds
    call fills
    call compares
    call counts_down
    call first_of_chain
    mov edi, 4
    call even
    call keeps_flags
    push 1
    call pops_argument
    call switches
    call escapes
    call finds_itself
    call returns_elsewhere
    mov edi, [rip + failures]
    mov eax, 60
    syscall
END _start

FUNCTION thousand_rounds /* 1 + 1000 * 3 + 1 */
    mov ecx, 1000
1:  nop
    dec ecx
    jnz 1b
    ret
END thousand_rounds

FUNCTION fills /* 3 + 101 + 1 + 1: `rep` runs once more than it repeats */
    lea rdi, [rip + buffer]
    mov ecx, 100
    mov al, 7
    rep stosb
    rep stosb
    ret
END fills

FUNCTION compares /* 4 + 11 + 3 + 6 + 1: the first ends at a difference, the second when RCX runs out */
    mov byte ptr [rip + buffer + 11], 8
    lea rsi, [rip + buffer]
    lea rdi, [rsi + 1]
    mov ecx, 50
    repe cmpsb
    lea rdi, [rip + buffer]
    mov al, 9
    mov ecx, 5
    repne scasb
    ret
END compares

FUNCTION counts_down /* 1 + 10 * 2 + 2 */
    mov ecx, 10
1:  nop
    loop 1b
    jrcxz 2f
    ud2
2:  ret
END counts_down

FUNCTION first_of_chain /* 2, and 7 with its tail calls */
    xor eax, eax
    jz second_of_chain
END first_of_chain

FUNCTION second_of_chain /* 2 */
    lea rax, [rip + last_of_chain]
    jmp rax
END second_of_chain

FUNCTION last_of_chain /* 3 */
    nop
    nop
    ret
END last_of_chain

FUNCTION even /* with 4, 2 and 0: 5 + 5 + 3 */
    test edi, edi
    jz 1f
    dec edi
    call odd
1:  ret
END even

FUNCTION odd /* twice 3 */
    dec edi
    call even
    ret
END odd

FUNCTION keeps_flags /* 13: through a call, a return and each kind of jump */
    mov al, 0x7f
    add al, 1
    stc
    std
    pushf
    call [rip + passes_pointer]
    jmp 1f
1:  pushf
    cld
    pop rax
    pop rcx
    cmp rax, rcx
    jmp fail_unless_equal
END keeps_flags

FUNCTION passes /* 3 */
    lea rax, [rip + 1f]
    jmp rax
1:  ret
END passes

FUNCTION fail_unless_equal /* 3 for each call */
    setne al
    or [rip + failures], al
    ret
END fail_unless_equal

FUNCTION pops_argument /* 1 */
    ret 8
END pops_argument

FUNCTION switches /* 2 + 2 * 3 + 4 */
    lea rdx, [rip + cases]
    xor ecx, ecx
1:  jmp [rdx + rcx * 8]
first_case:
    inc ecx
    jmp 1b
last_case:
    nop
    nop
    ret
END switches

FUNCTION escapes /* 4, and 7 with what it calls: like setjmp and longjmp */
    mov rbx, rsp
    lea rbp, [rip + 1f]
    call descends
    ud2
1:  ret
END escapes

FUNCTION descends /* 1 */
    call jumps_out
    ud2
END descends

FUNCTION jumps_out /* 2 */
    mov rsp, rbx
    jmp rbp
END jumps_out

FUNCTION finds_itself /* 5: it must see its own return address */
    call 1f
1:  pop rax
    lea rcx, [rip + 1b]
    cmp rax, rcx
    jmp fail_unless_equal
END finds_itself

FUNCTION returns_elsewhere /* 2 */
    call skips_a_trap
    ud2
    ret
END returns_elsewhere

FUNCTION skips_a_trap /* 2 */
    add qword ptr [rsp], 2
    ret
END skips_a_trap

    .data
failures: .long 0
passes_pointer: .quad passes
cases: .quad first_case, first_case, last_case
buffer: .skip 128

    .section .note.GNU-stack, "", @progbits
