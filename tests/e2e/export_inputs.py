"""Small recordings of each kind, whose totals are known by arithmetic."""

import collections
import json
import random
from pathlib import Path

import perfdata

EVENTS = ("cpu-clock", "instructions")
THREADS = {100: "app", 101: "worker one", 200: "other"}


def random_samples(seed, path="hotlens.data"):
    """Returns the cost of each (event, thread's name, function, ...), with recursion, in two events."""
    chance = random.Random(seed)
    names = ["main", "parse", "emit", "walk", "hash"]
    library = perfdata.Library("libwork.so", *names)
    recording = perfdata.Recording(perfdata.CPU_CLOCK, perfdata.INSTRUCTIONS)
    recording.start(100, "app", library)
    recording.start(200, "other", library)
    recording.comm(100, THREADS[101], tid=101)
    costs = collections.Counter()
    for _ in range(200):
        frames = ["main", *chance.choices(names[1:], k=chance.randint(0, 5))]
        tid, event, cost = chance.choice(list(THREADS)), chance.randint(0, 1), chance.randint(1, 10**7)
        recording.sample(tid // 100 * 100, [library[name] for name in frames], cost, tid, event, chance.randint(0, 1))
        costs[(EVENTS[event], THREADS[tid], *frames)] += cost
    recording.save(path)
    return costs


def function_costs(costs, event):
    """Each function's (self, inclusive)."""
    stacks = [(key[2:], cost) for key, cost in costs.items() if key[0] == event]
    return {name: (sum(cost for frames, cost in stacks if frames[-1] == name),
                   sum(cost for frames, cost in stacks if name in frames))
            for name in {name for frames, _ in stacks for name in frames}}


def counts(path="counts.out"):
    Path(path).write_text("events: Ir Dr\nob=/bin/app\nfl=app.c\nfn=main\n3 10 1\ncfn=work\ncalls=4 20\n5 90 9\n"
                          "fn=work\n21 60 4\n22 30 5\n")
    return path


def zones(path="zones.json"):
    """In Chrome's format, whose times are microseconds."""
    task = {"pid": 7, "tid": 8}
    events = [{"ph": "M", "name": "thread_name", "args": {"name": "render"}, **task}]
    events += [{"ph": "X", "name": name, "ts": start, "dur": length, **task}
               for name, start, length in [("frame", 0, 100), ("draw", 0, 30), ("draw", 50, 50), ("frame", 100, 20)]]
    events += [{"ph": phase, "name": "load", "cat": "io", "id": number, "ts": time, **task}
               for phase, number, time in [("b", 1, 10), ("b", 2, 20), ("e", 1, 30), ("e", 2, 60)]]
    events += [{"ph": "C", "name": "queue", "ts": time, "args": {"value": value}, **task}
               for time, value in [(0, 1), (60, 3)]]
    Path(path).write_text(json.dumps({"traceEvents": events}))
    return path


def schedule(seed, path="trace.txt"):
    """ftrace text of threads that wake each other on two CPUs. Returns each tid's running time."""
    chance = random.Random(seed)
    running, since, run_ns, lines = [0, 0], [0, 0], collections.Counter(), []
    for time_us in range(1_000_000, 1_003_000, 10):
        cpu = chance.randint(0, 1)
        before, after = running[cpu], chance.choice([tid for tid in (0, 11, 12, 13) if not tid or tid not in running])
        events = [f"cpu_frequency: state={chance.choice([800000, 1600000])} cpu_id={cpu}",
                  f"sched_waking: comm=t{after} pid={after} prio=120 target_cpu=00{cpu}",
                  "softirq_entry: vec=1 [action=TIMER]", "softirq_exit: vec=1 [action=TIMER]",
                  f"sched_switch: prev_comm=t{before} prev_pid={before} prev_prio=120 prev_state={chance.choice('RSD')}"
                  f" ==> next_comm=t{after} next_pid={after} next_prio=120"]
        lines += [f"  t{before}-{before} [00{cpu}] d..2 {(time_us + i) / 1e6:.6f}: {text}\n"
                  for i, text in enumerate(events)]
        run_ns[before] += (time_us - since[cpu]) * 1000
        running[cpu], since[cpu] = after, time_us
    for cpu, tid in enumerate(running):
        run_ns[tid] += (time_us - since[cpu]) * 1000
    Path(path).write_text("# tracer: nop\n" + "".join(lines))
    return {tid: length for tid, length in run_ns.items() if tid}


def counters(path="stat.csv"):
    Path(path).write_text("".join(f"{time},{value},,instructions,1000,100.00,,\n"
                                  for time, value in [("1.000000000", 500), ("2.000000000", 700)]))
    return path
