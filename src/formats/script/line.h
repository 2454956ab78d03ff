/* The two kinds of line in perf script's output. Any of their fields may be missing. */
#pragma once

#include "formats/line_walk.h"

enum {
    ADDRESS_WIDTH = 16
};

/* "comm pid/tid [cpu] time: period event: rest" */
struct script_heading {
    struct scan task; /* the name and numbers together, which few headings differ in */
    struct scan event, rest;
    uint64_t time_ns, period;
    uint16_t cpu;
    bool has_time, has_period;
};

/* False if the line has neither a time nor an event; all of it is then taken for the fields before those. */
bool script_split_heading(struct scan line, struct script_heading *heading);

struct script_task {
    struct scan name;
    pid_t pid, tid; /* 0 if not given */
};

struct script_task script_split_task(struct scan task);

/* "address symbol+offset (module)" */
struct script_frame {
    uint64_t address;
    struct scan symbol, module;
    bool is_inlined;
};

bool script_split_frame(struct scan line, struct script_frame *frame);

/* The frame at the end of a heading, past any fields of a memory sample; empty if there is none. */
struct scan script_find_frame(struct scan rest);
