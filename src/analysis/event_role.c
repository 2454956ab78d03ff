#include "analysis/event_role.h"

/* perf's generic names, Arm's architected ones, Intel's, AMD's and Callgrind's. */
static const char *const *const names[ROLE_COUNT] = {
    [ROLE_WORK] = (const char *const[]){"cycles", "cpu-cycles", "cpu_cycles", "cpu-clock", "task-clock", "instructions",
                                        "inst_retired", "ir", NULL},
    [ROLE_L1_MISS] = (const char *const[]){"l1-dcache-load-misses", "l1d_cache_refill", "l1d_cache_refill_rd",
                                           "l1d_cache_lmiss_rd", "mem_load_retired.l1_miss",
                                           "mem_load_uops_retired.l1_miss", "l1d.replacement", "d1mr", NULL},
    [ROLE_L2_MISS] = (const char *const[]){"l2d_cache_refill", "l2d_cache_refill_rd", "l2d_cache_lmiss_rd",
                                           "mem_load_retired.l2_miss", "mem_load_uops_retired.l2_miss",
                                           "l2_cache_req_stat.ls_rd_blk_c", NULL},
    [ROLE_LAST_LEVEL_MISS] =
        (const char *const[]){"llc-load-misses", "ll_cache_miss_rd", "ll_cache_miss", "l3d_cache_refill",
                              "mem_load_retired.l3_miss", "mem_load_uops_retired.l3_miss", "dlmr", NULL},
    [ROLE_TLB_MISS] = (const char *const[]){"dtlb_walk", "l2d_tlb_refill", "dtlb_load_misses.walk_completed", NULL},
    [ROLE_BRANCH_MISS] = (const char *const[]){"branch-misses", "br_mis_pred", "br_mis_pred_retired",
                                               "br_misp_retired.all_branches", "ex_ret_brn_misp", "bcm", NULL},
    [ROLE_FRONTEND_STALL] = (const char *const[]){"stalled-cycles-frontend", "stall_frontend", NULL},
    [ROLE_BACKEND_STALL] = (const char *const[]){"stalled-cycles-backend", "stall_backend", NULL},
};

/* "cpu_core/cycles,period=9/u" and "cycles:pp" are "cycles". */
enum event_role event_role(const struct profile_event *event)
{
    g_autofree char *name = g_ascii_strdown(event->name, -1);
    g_auto(GStrv) words = g_strsplit_set(name, "/,:=", -1);
    for (char **word = words; *word && !event->counts_waiting; word++)
        for (enum event_role role = ROLE_WORK; role < ROLE_COUNT; role++)
            if (g_strv_contains(names[role], *word))
                return role;
    return ROLE_UNKNOWN;
}
