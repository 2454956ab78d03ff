/* Restartable sequences. The kernel has the program's own `struct rseq`, so all that it writes there is as native. But
 * it sees the program run in the cache, outside any sequence: where it would have aborted one, it only clears
 * `rseq_cs`. So each instruction of a sequence is a block with a guard, which swaps in a descriptor of that
 * instruction's copy and aborts if it swapped out 0. */
#pragma once

#include "links.h"

#include <linux/rseq.h>

struct sequence {
    uint64_t start, end;
    uint64_t abort;
    uint32_t signature; /* that precedes `abort` */
};

/* These need the lock, and a sequence is valid only while it is held. */
const struct sequence *sequence_from(uint64_t address); /* the first that ends after it, or NULL */
void sequences_forget(uint64_t start, uint64_t end);
void sequences_doubt_pages(void); /* a mapping has changed */

/* Learns a sequence if `constant`, which the instruction at `address` loads, is the address of its descriptor. */
void sequences_consider(uint64_t constant, uint64_t address);

/* Learns the thread's current one, in case no instruction has named it. The thread is about to go to `address`. */
void sequences_notice_current(const struct thread *thread, uint64_t address);

/* Where a signal's handler finds a thread that was at `address`. */
uint64_t rseq_interrupted_address(const struct thread *thread, uint64_t address);

long rseq_syscall(struct thread *thread, const uint64_t arguments[6]);

/* Clears `rseq_cs`, and says whether the thread may go to an abort handler that has this signature. */
bool rseq_abort(const struct thread *thread, uint32_t signature);

/* Since Linux 6.19, a switch of tasks during a system call leaves `rseq_cs` alone, as no sequence may make one. */
void rseq_leave_gate(const struct thread *thread);

/* What is written in between runs only if the thread has not been disturbed since it set `rseq_cs`. `borrowed` is the
 * register that is in `spill` meanwhile, or NO_REGISTER. */
struct rseq_cs *rseq_begin_guard(const struct sequence *sequence, const struct block *block, unsigned borrowed);
void rseq_end_guard(struct rseq_cs *guard);
