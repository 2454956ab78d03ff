#include "base/launcher.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first whose rank is set counts: an mpirun inside a Slurm job passes on the variables of its own daemons' step. */
static const struct launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"}},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", {"MPIRUN_ID"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {"PMI_JOBID", "I_MPI_HYDRA_UUID", "PALS_APID", "FLUX_JOB_ID"}},
    {"PMIX_RANK", NULL, NULL, {"PMIX_NAMESPACE"}},
    /* A batch script has SLURM_PROCID too, but no step. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};

static const struct launcher *const slurm = &launchers[sizeof launchers / sizeof *launchers - 1];

static const char *value_in(char **environment, const char *name)
{
    for (char **entry = environment; name && entry && *entry; entry++)
        if (strncmp(*entry, name, strlen(name)) == 0 && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    return NULL;
}

bool launcher_number(char **environment, const char *name, uint32_t *number)
{
    const char *text = value_in(environment, name);
    char *end = NULL;
    unsigned long value = text && isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    bool is_number = end && !*end && value <= INT32_MAX;
    *number = is_number ? (uint32_t)value : 0;
    return is_number;
}

const struct launcher *launcher_of(char **environment, uint32_t *rank, uint32_t *size)
{
    const char *space = value_in(environment, "PMIX_NAMESPACE");
    bool is_slurms = space && strncmp(space, "slurm.", strlen("slurm.")) == 0 && value_in(environment, slurm->size);
    for (const struct launcher *launcher = launchers; launcher <= slurm; launcher++) {
        if (!launcher_number(environment, launcher->rank, rank))
            continue;
        bool has_size = launcher_number(environment, launcher->size, size);
        if (!launcher->size && is_slurms)
            continue; /* Slurm's own variables have the size too */
        return (has_size ? *size > *rank && *size > 1 : launcher != slurm) ? launcher : NULL;
    }
    return NULL;
}

const struct launcher *launcher_of_self(uint32_t *rank, uint32_t *size)
{
    const char *wish = getenv("HOTLENS_RANKS");
    return wish && strcmp(wish, "no") == 0 ? NULL : launcher_of(environ, rank, size);
}
