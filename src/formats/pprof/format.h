/* The field numbers of pprof's profile.proto. Those from 1000 are ours: other readers skip them, and without them a
 * file still gives the same totals. docs/export.md describes them. */
#pragma once

enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_TIME_NS = 9,
    PPROF_DURATION_NS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_TYPE,

    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT,
    PPROF_TYPE_EVENT = 1000, /* the event's own name */
    PPROF_TYPE_FLAGS,

    PPROF_SAMPLE_LOCATIONS = 1,
    PPROF_SAMPLE_VALUES,
    PPROF_SAMPLE_LABEL,
    PPROF_SAMPLE_ROOT = 1000, /* how the stack ends: an enum stack_end or an enum pprof_root, plus one */

    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_TEXT,
    PPROF_LABEL_NUMBER,
    PPROF_LABEL_UNIT,

    PPROF_ID = 1, /* of a mapping, a location or a function */

    PPROF_MAPPING_START = 2,
    PPROF_MAPPING_LIMIT,
    PPROF_MAPPING_OFFSET,
    PPROF_MAPPING_PATH,
    PPROF_MAPPING_BUILD_ID,
    PPROF_MAPPING_HAS_FUNCTIONS,
    PPROF_MAPPING_HAS_FILES,
    PPROF_MAPPING_HAS_LINES,
    PPROF_MAPPING_HAS_INLINED,

    PPROF_LOCATION_MAPPING = 2,
    PPROF_LOCATION_ADDRESS,
    PPROF_LOCATION_LINE,

    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER,

    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_LINKAGE_NAME,
    PPROF_FUNCTION_FILE,
    PPROF_FUNCTION_OWN_FILE = 1000, /* plus one, where its lines are in another file than itself */
};

enum pprof_root {
    PPROF_ROOT_UNCHECKED = 100,
    PPROF_ROOT_NO_STACK,
};

enum pprof_type_flag {
    PPROF_IS_SAMPLES = 1, /* the number of samples of the next type */
    PPROF_IS_WAITING = 2,
    PPROF_LACKS_STACKS = 4,
    PPROF_EXCLUDES_KERNEL = 8,
    PPROF_HAS_SKID = 16,
};

#define PPROF_COMMAND_COMMENT "command: "
#define PPROF_LOST_COMMENT "lost records: "
#define PPROF_ESTIMATE_COMMENT "stacks: estimated from call arcs; each function's own cost is exact"
