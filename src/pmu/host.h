/* A machine's PMUs and CPU, as its sysfs and /proc describe them. Files are read when they are first needed. */
#pragma once

#include "base/parse.h"
#include "pmu/cpu_model.h"

#include <linux/perf_event.h>

struct pmu {
    char *name;
    char *path;
    uint32_t type;
    bool is_core;
    bool is_machine_wide; /* uncore: opened with no task, once for each of `cpus` */
    number_list cpus;     /* on which it can be opened; empty for all */
};

static inline bool pmu_is_spe(const struct pmu *pmu) /* accepts NULL */
{
    return pmu && g_str_has_prefix(pmu->name, "arm_spe");
}

struct pmu_host {
    char *root; /* what stands before /sys and /proc */
    bool is_scanned;
    VEC(struct pmu) pmus;
    size_t core_count; /* 0 in most virtual machines, and above 1 on hybrid CPUs; they come first in `pmus` */
    char *cpu_id;
    const struct cpu_model *model; /* may be set, to override the machine's own */
};

struct pmu_host *pmu_host_new(const char *root);
void pmu_host_free(struct pmu_host *host);

/* This machine, or the tree at $HOTLENS_SYSROOT, which is how tests stand in for hardware. Never freed. */
struct pmu_host *pmu_this_host(void);

struct pmu_host *pmu_host_scan(struct pmu_host *host);                    /* fills `pmus`, once; returns `host` */
const struct pmu *pmu_host_find(struct pmu_host *host, const char *name); /* or NULL */
char *pmu_host_read(const struct pmu_host *host, const char *format, ...) G_GNUC_PRINTF(2, 3); /* trimmed, or NULL */
char *pmu_host_tracefs(const struct pmu_host *host); /* its events folder, or NULL if it cannot be read */

/* An Arm core's MIDR, as "0x410fd0c0", or vendor, family and hexadecimal model, as "GenuineIntel-6-8F"; or "". */
const char *pmu_host_cpu_id(struct pmu_host *host);
const struct cpu_model *pmu_host_model(struct pmu_host *host);       /* never NULL */
bool pmu_host_uses_libpfm(struct pmu_host *host, const char **core); /* `core` is for libpfm.h */
char *pmu_host_cpu_name(const struct pmu_host *host);                /* the maker's words, or "" */
unsigned pmu_host_slots(struct pmu_host *host);                      /* a cycle; 0 if the PMU does not say */
bool pmu_host_has_smt(const struct pmu_host *host);

/* The id in the text of /proc/cpuinfo or lscpu, or NULL. */
char *cpu_id_from_description(const char *text);
char *description_field(const char *text, const char *label); /* the value in "label : value", or NULL */

/* A file of the PMU's, such as "caps/min_interval" or "events/mem-loads"; trimmed, or NULL. */
char *pmu_read(const struct pmu *pmu, const char *format, ...) G_GNUC_PRINTF(2, 3);
char **pmu_list(const struct pmu *pmu, const char *folder); /* "events" or "format"; sorted, without .scale and such */

/* Whether "uncore_imc_2" is meant by "uncore_imc", "imc" or a shell pattern. */
bool pmu_name_matches(const char *name, const char *pattern);

/* Puts `value` in the bits that the PMU's format/ gives to `term`. Fails with ERROR_NOT_FOUND if there is no such term,
 * and with ERROR_USAGE if the value does not fit. */
bool pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value, struct perf_event_attr *attr,
                  GError **error);
