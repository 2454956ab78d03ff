/* Addresses and offsets that C, assembly and translated code agree on. thread.h checks the offsets. */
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
#define STATE_SIMULATED 32
#define STATE_WRONG_TARGETS 128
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
#define STATE_FAST_SPILLS 224
#define STATE_REPEAT_START 240
#define STATE_TRIPWIRE 6144

/* struct call_frame */
#define FRAME_SP 0
#define FRAME_RETURN 8
#define FRAME_HOST_RETURN 16
#define FRAME_ARC 24
#define FRAME_CALLEE 28
#define FRAME_LINK 32
#define FRAME_TAIL_CALLS 36
#define FRAME_WAS_HELD 38
#define FRAME_ENTRY 40
#define MAX_TAIL_CALLS 64 /* then each replaces the last, so that a loop of them needs no memory */

/* What fast_paths.c fills into snippets.S, where each stands as a byte under the mark. A wide one takes two. */
#define HOLE_MARK 0x7a7b7c
#define HOLE_SLOW 0
#define HOLE_OTHER_EDGES 1
#define HOLE_CACHE 2
#define HOLE_LAST_RELATIVE HOLE_CACHE
#define HOLE_LINK 3
#define HOLE_ARC 4
#define HOLE_CALLEE 5
#define HOLE_TARGET 6
#define HOLE_RETURN 8
#define HOLE_TOP_ARC 10
#define HOLE_COUNTER 11
#define HOLE_LAST_TARGET 12
#define HOLE_EDGE_TABLE 13
#define HOLE_FRAME_BYTES 14
#define HOLE_FRAME_BYTES_DOWN 15
#define HOLE_BRANCH 16
#define HOLE_COUNT 17

#define EDGE_HASH_BITS 17
#define EDGE_HASH_FACTOR 0x61c88647

#define FLAG_ZERO 0x40
#define FLAG_TRAP 0x100
#define FLAG_DIRECTION 0x400
#define FLAG_RESUME 0x10000
#define FLAG_ALIGNMENT_CHECK 0x40000

#define SYSCALL_NOT_STARTED (-513) /* the kernel's own ERESTARTNOINTR, which it never returns */
