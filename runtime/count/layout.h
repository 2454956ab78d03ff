/* Addresses and offsets that C, assembly and translated code agree on. thread.h and links.h check the offsets. */
#pragma once

/* Our memory lies where the kernel puts position-independent programs, which sanitizers leave alone too. */
#define RUNTIME_ADDRESS 0x555500000000 /* as in runtime.ld; the program's brk heap follows it */
#define LINKS_ADDRESS 0x560000000000
#define BLOCKS_ADDRESS 0x560040000000
#define HEAP_ADDRESS 0x560080000000
#define JOURNAL_ADDRESS 0x560100000000
#define SLOTS_ADDRESS 0x560180000000
#define SLOT_STRIDE 0x80000000 /* the shared slot, then the thread's private memory */
#define PAGE_BYTES 4096

/* struct thread_state, which GS points at */
#define STATE_STRIPES 0
#define STATE_TOP 136
#define STATE_GUEST_SP 168
#define STATE_STACK 176
#define STATE_SPILL 184
#define STATE_TARGET 192
#define STATE_NEXT 200
#define STATE_EXIT_LINK 208
#define STATE_HAS_SIGNAL 216
#define STATE_IS_IN_GATE 217
#define STATE_HAS_ENTERED_KERNEL 218

/* struct call_frame, without simulation */
#define FRAME_SP 0
#define FRAME_RETURN 8
#define FRAME_HOST_RETURN 16
#define FRAME_ARC 24
#define FRAME_CALLEE 28
#define FRAME_LINK 32
#define FRAME_TAIL_CALLS 36
#define FRAME_ENTRY 40
#define FRAME_BYTES 48
#define MAX_TAIL_CALLS 64 /* then each replaces the last, so that a loop of them needs no memory */

/* struct link */
#define LINK_TARGET 0
#define LINK_RETURN 8
#define LINK_ARC 16
#define LINK_COUNTER 24
#define LINK_KEY 28
#define LINK_NEXT 32
#define LINK_CODE 36
#define LINK_INSTRUCTIONS 44

#define EDGE_HASH_BITS 17
#define EDGE_HASH_FACTOR 0x61c88647

#define FLAG_ZERO 0x40
#define FLAG_TRAP 0x100
#define FLAG_DIRECTION 0x400
#define FLAG_RESUME 0x10000
#define FLAG_ALIGNMENT_CHECK 0x40000

#define SYSCALL_NOT_STARTED (-513) /* the kernel's own ERESTARTNOINTR, which it never returns */
