/* Each CPU's frequencies and idle states. A stay lasts until the next event, even one that repeats the value. */
#include "model/schedule/replay.h"

uint32_t power_level(struct schedule *schedule, uint32_t cpu, uint32_t khz)
{
    uint32_t level = id_map_intern(&schedule->replay->level_ids, khz, cpu, schedule->levels.count);
    if (level == schedule->levels.count)
        vec_push(&schedule->levels, (struct sched_level){.cpu = cpu, .khz = khz});
    return level;
}

/* A CPU that never idles has no idle events, but it runs a thread. */
void power_update_awake(struct schedule *schedule, uint32_t number, uint64_t time_ns)
{
    struct open_cpu *cpu = &schedule->replay->cpus.items[number];
    if (cpu->is_awake)
        schedule->levels.items[cpu->level].awake_ns += replay_length(schedule->replay, cpu->awake_since_ns, time_ns);
    cpu->awake_since_ns = MAX(time_ns, cpu->awake_since_ns);
    cpu->is_awake = cpu->thread < IDLE_THREAD || cpu->idle_state == IDLE_EXIT;
}

void power_set_frequency(struct schedule *schedule, uint32_t number, uint32_t khz, uint64_t time_ns)
{
    struct replay *replay = schedule->replay;
    struct open_cpu *cpu = &replay->cpus.items[number];
    time_ns = MAX(time_ns, cpu->awake_since_ns);
    power_update_awake(schedule, number, time_ns);
    struct sched_level *level = &schedule->levels.items[cpu->level];
    uint64_t length_ns = cpu->is_taken ? replay_length(replay, cpu->level_since_ns, time_ns) : 0;
    if (length_ns) {
        lengths_add(&level->stays, length_ns);
        if (level->khz && replay_keeps_slices(replay))
            replay_add_cpu_slice(replay, number, TRACK_CPU_FREQUENCY,
                                 (struct slice){cpu->level_since_ns, time_ns, level->khz, 0});
    }
    cpu->level = power_level(schedule, number, khz);
    cpu->level_since_ns = time_ns;
    runs_change_level(schedule, number, time_ns);
}

void power_set_cap(struct schedule *schedule, uint32_t number, uint32_t khz)
{
    struct sched_cpu *cpu = &schedule->cpus.items[number];
    cpu->highest_cap_khz = MAX(cpu->highest_cap_khz, khz);
    schedule->replay->cpus.items[number].cap_khz = khz;
    runs_change_level(schedule, number, schedule->replay->now_ns);
}

void power_set_idle(struct schedule *schedule, uint32_t number, uint32_t state, uint64_t time_ns)
{
    struct replay *replay = schedule->replay;
    struct open_cpu *cpu = &replay->cpus.items[number];
    uint64_t length_ns = cpu->is_taken ? replay_length(replay, cpu->idle_since_ns, time_ns) : 0;
    if (length_ns && cpu->idle_state < IDLE_UNKNOWN) {
        uint32_t idle = id_map_intern(&replay->idle_ids, cpu->idle_state, number, schedule->idles.count);
        if (idle == schedule->idles.count)
            vec_push(&schedule->idles, (struct sched_idle){.cpu = number, .state = cpu->idle_state});
        lengths_add(&schedule->idles.items[idle].stays, length_ns);
        if (replay_keeps_slices(replay))
            replay_add_cpu_slice(replay, number, TRACK_CPU_IDLE,
                                 (struct slice){cpu->idle_since_ns, time_ns, cpu->idle_state, 0});
    }
    cpu->idle_state = state;
    cpu->idle_since_ns = time_ns;
    power_update_awake(schedule, number, time_ns);
}

/* One CPU often logs the frequencies of a whole cluster. */
void power_lose(struct schedule *schedule, uint32_t number, uint64_t end_ns)
{
    struct replay *replay = schedule->replay;
    power_set_idle(schedule, number, IDLE_UNKNOWN, end_ns);
    for (uint32_t other = 0; other < replay->cpus.count; other++) {
        const struct open_cpu *cpu = &replay->cpus.items[other];
        if ((other == number || cpu->frequency_logger == number) && schedule->levels.items[cpu->level].khz)
            power_set_frequency(schedule, other, 0, end_ns);
    }
}
