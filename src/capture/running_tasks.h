/* What was there before the recording began, which the kernel does not report: tasks, their mappings, and itself. */
#pragma once

#include "base/parse.h"
#include "capture/feed.h"

/* Appends the threads of a process. False if there is no such process. */
bool list_threads(pid_t pid, number_list *tids);

void feed_running_process(struct feed *feed, pid_t pid_or_tid);
void feed_all_running_processes(struct feed *feed, bool with_mappings, void (*between)(void *context), void *context);

/* If the thread is asleep, starts its wait. /proc gives only two of its registers, so the stack may be cut. */
void feed_running_wait(struct feed *feed, pid_t tid, size_t stack_bytes);

void feed_running_kernel(struct feed *feed);
