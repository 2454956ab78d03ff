"""The tables and findings of a schedule, from generated ftrace text whose truth is known by construction."""

import random
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from harness import findings, hotlens, report

US = 1000
MS = 1000 * US
AWAKE = 4294967295


class Trace:
    """Lines of ftrace text. Times are nanoseconds from the first, in whole microseconds."""

    def __init__(self):
        self.lines = ["# tracer: nop"]
        self.running = {}
        self.names = {}
        self.pids = {}

    def name(self, tid):
        return self.names.get(tid, f"task {tid}") if tid else "swapper"

    def add(self, time, cpu, event, text, flags="d..2"):
        tid = self.running.get(cpu, 0)
        pid = f"{self.pids[tid]:5}" if tid in self.pids else "-----"
        seconds, rest = divmod(100 * 10**9 + time, 10**9)
        self.lines.append(f"{self.name(tid):>16}-{tid:<5} ({pid}) [{cpu:03}] {flags} {seconds}.{rest // US:06}: "
                          f"{event}: {text}")

    def switch(self, time, cpu, tid, state="R"):
        previous = self.running.get(cpu, 0)
        self.add(time, cpu, "sched_switch",
                 f"prev_comm={self.name(previous)} prev_pid={previous} prev_prio=120 prev_state={state} ==> "
                 f"next_comm={self.name(tid)} next_pid={tid} next_prio=120")
        self.running[cpu] = tid

    def wake(self, time, cpu, tid, event="sched_waking", **options):
        self.add(time, cpu, event, f"comm={self.name(tid)} pid={tid} prio=120 target_cpu=000", **options)

    def frequency(self, time, cpu, khz, logger=0):
        self.add(time, logger, "cpu_frequency", f"state={khz} cpu_id={cpu}")

    def idle(self, time, cpu, state):
        self.add(time, cpu, "cpu_idle", f"state={state} cpu_id={cpu}")

    def irq(self, time, cpu, number, enters):
        text = f"irq={number} name=dev {number}" if enters else f"irq={number} ret=handled"
        self.add(time, cpu, "irq_handler_entry" if enters else "irq_handler_exit", text)

    def softirq(self, time, cpu, enters):
        self.add(time, cpu, "softirq_entry" if enters else "softirq_exit", "vec=3 [action=NET_RX]")

    def tick(self, time, cpu=0):
        self.add(time, cpu, "hrtimer_cancel", "hrtimer=0")

    def lose(self, cpu, count):
        self.lines.append(f"CPU:{cpu} [LOST {count} EVENTS]")

    def save(self):
        Path("trace.txt").write_text("\n".join(self.lines) + "\n")
        return "trace.txt"

    def report(self, *arguments):
        return report(*arguments, file=self.save())

    def tables(self, *arguments):
        return self.report(*arguments)["tables"]


def keyed(rows, *keys):
    return {tuple(row[key] for key in keys) if keys[1:] else row[keys[0]]: row for row in rows}


class Machine:
    """Acts at random once a microsecond, and notes what holds in each. Every table follows by counting."""

    def __init__(self, seed, length=1500):
        self.random = random.Random(seed)
        self.trace = Trace()
        self.cpus = range(1 + seed % 4)
        self.states = dict.fromkeys(range(10, 10 + self.random.randint(2, 7)))
        self.khz, self.idle, self.handlers = {}, {}, {cpu: [] for cpu in self.cpus}
        self.moments, self.switch_ins, self.latencies, self.woken = [], [], [], {}
        for cpu in self.cpus:
            self.trace.tick(0, cpu)
        for now in range(length):
            for cpu in self.cpus:
                if self.random.random() < 0.3:
                    self.random.choice([self.switch, self.wake, self.scale, self.interrupt])(now, cpu)
            self.moments.append((dict(self.trace.running), dict(self.khz), dict(self.idle), dict(self.states),
                                 {cpu: stack[-1] for cpu, stack in self.handlers.items() if stack}))
        for cpu in self.cpus:
            while self.handlers[cpu]:
                self.leave_handler(length, cpu)
        self.trace.tick(length * US)

    def switch(self, now, cpu):
        previous = self.trace.running.get(cpu, 0)
        tid = self.random.choice([0] + [tid for tid, state in self.states.items() if state == "R"])
        if self.handlers[cpu] or tid == previous:
            return
        state = self.random.choice(["R", "R+", "S", "D"]) if previous else "R"
        if self.idle.get(cpu, AWAKE) != AWAKE:
            self.set_idle(now, cpu, AWAKE)
        self.trace.switch(now * US, cpu, tid, state)
        if previous:
            self.states[previous] = state[0]
        if not tid:
            self.set_idle(now, cpu, self.random.randrange(3))
            return
        self.states[tid] = "running"
        self.switch_ins.append((now, cpu, tid))
        if tid in self.woken:
            self.latencies.append((now, tid, now - self.woken.pop(tid)))

    def set_idle(self, now, cpu, state):
        self.idle[cpu] = state
        self.trace.idle(now * US, cpu, state)

    def wake(self, now, cpu):
        tid = self.random.choice(list(self.states))
        if self.states[tid] in (None, "S", "D"):
            self.states[tid], self.woken[tid] = "R", now
            self.trace.wake(now * US, cpu, tid)

    def scale(self, now, cpu):
        target = self.random.choice(self.cpus)
        self.khz[target] = self.random.choice([khz for khz in (500, 900, 1300) if khz != self.khz.get(target)])
        self.trace.frequency(now * US, target, self.khz[target], logger=cpu)

    def interrupt(self, now, cpu):
        stack = self.handlers[cpu]
        name = self.random.choice(["dev 1", "dev 2"] + ([] if stack else ["NET_RX"]))
        if name in stack or (stack and self.random.random() < 0.6):
            self.leave_handler(now, cpu)
        else:
            stack.append(name)
            self.log_handler(now, cpu, name, True)

    def leave_handler(self, now, cpu):
        self.log_handler(now, cpu, self.handlers[cpu].pop(), False)

    def log_handler(self, now, cpu, name, enters):
        if name == "NET_RX":
            self.trace.softirq(now * US, cpu, enters)
        else:
            self.trace.irq(now * US, cpu, int(name[-1]), enters)


def totals(rows, column, *keys):
    return {key: row[column] for key, row in keyed(rows, *keys).items() if row[column]}


def nanoseconds(keys):
    return {key: count * US for key, count in Counter(keys).items()}


@pytest.mark.parametrize("seed", range(12))
def test_every_table_equals_a_count_of_microseconds(seed):
    machine = Machine(seed)
    start, end = (0, 1501) if seed % 2 else (200 + seed, 1100)
    moments = machine.moments[start:end]
    window = () if seed % 2 else ("--time", f"{start}us,{end}us")
    tables = machine.trace.tables("--cores", "big=0,little=1-3", *window)
    runs = [(cpu, tid, khz.get(cpu)) for running, khz, *_ in moments for cpu, tid in running.items() if tid]

    for cpu, row in keyed(tables["cpus"], "cpu").items():
        seen = Counter("unknown" if cpu not in running else "busy" if running[cpu] else "idle"
                       for running, *_ in moments)
        assert [row[f"{kind}_ns"] for kind in ("busy", "idle", "unknown")] == [
            seen[kind] * US for kind in ("busy", "idle", "unknown")]
    assert totals(tables["threads"], "run_ns", "tid") == nanoseconds(tid for _, tid, _ in runs)
    assert totals(tables["threads"], "switches", "tid") == Counter(
        tid for now, _, tid in machine.switch_ins if start <= now < end)
    assert totals(tables["thread_cpus"], "run_ns", "cpu", "tid") == nanoseconds(run[:2] for run in runs)
    assert totals(tables["thread_frequency"], "run_ns", "cpu", "tid", "khz") == nanoseconds(runs)
    assert totals(tables["frequency_threads"], "run_ns", "cpu", "tid", "khz") == nanoseconds(runs)
    assert totals(tables["class_threads"], "run_ns", "class", "tid") == nanoseconds(
        ("little" if cpu else "big", tid) for cpu, tid, _ in runs)
    assert totals(tables["cpu_idle"], "total_ns", "cpu", "state") == nanoseconds(
        item for _, _, idle, *_ in moments for item in idle.items() if item[1] != AWAKE)
    assert totals(tables["cpu_irq"], "total_ns", "cpu", "name") == nanoseconds(
        item for *_, handlers in moments for item in handlers.items())
    assert totals(tables["cpu_frequency"], "awake_ns", "cpu", "khz") == nanoseconds(
        (cpu, khz) for cpu, _, khz in runs)
    for column, letter in (("runnable_ns", "R"), ("sleeping_ns", "S"), ("blocked_ns", "D")):
        assert totals(tables["thread_states"], column, "tid") == nanoseconds(
            tid for *_, states, _ in moments for tid, state in states.items() if state == letter)

    for (cpu, khz), row in keyed(tables["cpu_frequency"], "cpu", "khz").items():
        assert row["total_ns"] == US * sum(moment[1].get(cpu) == khz for moment in moments)
    for tid, row in keyed(tables["longest_runs"], "tid").items():
        assert row["longest_run_ns"] == US * max(
            len(list(stretch)) for cpu in machine.cpus
            for other, stretch in groupby(moment[0].get(cpu) for moment in moments) if other == tid)
    for tid, row in keyed(tables["wakeup_latency"], "tid").items():
        waits = sorted(wait * US for now, woken, wait in machine.latencies if woken == tid and start <= now < end)
        assert (row["wakeups"], row["max_ns"]) == (len(waits), waits[-1])
        assert row["p50_ns"] == pytest.approx(waits[(len(waits) - 1) // 2], rel=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_losses_only_ever_take_time_away(seed):
    machine = Machine(seed)
    whole = machine.trace.tables()
    trace, chance = machine.trace, random.Random(seed)
    for _ in range(4):
        cpu, first = chance.choice(machine.cpus), chance.randrange(10, len(trace.lines) - 60)
        lost = [line for line in trace.lines[first:first + 40] if f"[{cpu:03}]" in line]
        kept = [line for line in trace.lines[first:first + 40] if line not in lost]
        trace.lines[first:first + 40] = kept + [f"CPU:{cpu} [LOST {len(lost)} EVENTS]"]
    document = trace.report()
    assert "lost_events" in findings(document)
    for row, truth in zip(document["tables"]["cpus"], whole["cpus"]):
        assert row["busy_ns"] + row["idle_ns"] + row["unknown_ns"] == document["meta"]["trace_ns"] == 1500 * US
        assert row["busy_ns"] <= truth["busy_ns"] and row["idle_ns"] <= truth["idle_ns"]
    for name, column, keys in (("threads", "run_ns", ["tid"]), ("cpu_idle", "total_ns", ["cpu", "state"])):
        truth = totals(whole[name], column, *keys)
        assert all(value <= truth[key] for key, value in totals(document["tables"][name], column, *keys).items())


def test_a_gap_ends_what_was_open():
    trace = Trace()
    trace.frequency(0, 0, 1000)
    trace.switch(0, 0, 8)
    trace.switch(1 * MS, 0, 7, "S")
    trace.tick(3 * MS)
    trace.lose(0, 5)
    trace.running[0] = 9
    trace.switch(50 * MS, 0, 8)
    trace.tick(54 * MS)
    document = trace.report()
    tables = document["tables"]
    assert totals(tables["threads"], "run_ns", "tid") == {7: 2 * MS, 8: 5 * MS}
    assert tables["cpus"][0]["unknown_ns"] == 47 * MS
    assert totals(tables["cpu_frequency"], "total_ns", "khz") == {1000: 3 * MS, None: 51 * MS}
    assert keyed(tables["thread_states"], "tid")[8]["sleeping_ns"] == 2 * MS
    assert document["meta"]["lost_events"] == 5


def test_a_missing_switch_is_not_covered_up():
    trace = Trace()
    trace.switch(0, 0, 7)
    trace.tick(2 * MS)
    trace.running[0] = 8
    trace.switch(30 * MS, 0, 0, "S")
    document = trace.report()
    assert totals(document["tables"]["threads"], "run_ns", "tid") == {7: 2 * MS}
    assert totals(document["tables"]["threads"], "switches", "tid") == {7: 1, 8: 1}
    assert "broken_switches" in findings(document)


def test_an_interrupt_shows_who_runs_after_a_missing_switch():
    trace = Trace()
    trace.switch(0, 0, 7)
    trace.tick(2 * MS)
    trace.running[0] = 8
    trace.irq(5 * MS, 0, 5, True)
    trace.irq(6 * MS, 0, 5, False)
    trace.tick(30 * MS)
    document = trace.report()
    tables = document["tables"]
    assert totals(tables["threads"], "run_ns", "tid") == {7: 2 * MS, 8: 25 * MS}
    assert totals(tables["threads"], "switches", "tid") == {7: 1, 8: 1}
    assert (tables["cpus"][0]["unknown_ns"], tables["cpus"][0]["switches"]) == (3 * MS, 2)
    assert "broken_switches" in findings(document)


def test_frequency_and_interrupt_figures():
    trace = Trace()
    for time, khz in ((0, 300), (2, 600), (3, 300), (9, 600)):
        trace.frequency(time * MS, 0, khz)
    trace.softirq(10 * MS, 0, True)
    trace.irq(11 * MS, 0, 5, True)
    trace.irq(14 * MS, 0, 5, False)
    trace.softirq(15 * MS, 0, False)
    trace.irq(16 * MS, 0, 6, False)
    trace.softirq(20 * MS, 0, True)
    tables = trace.tables()
    figures = ("count", "min_ns", "max_ns", "avg_ns", "total_ns")
    slow = keyed(tables["cpu_frequency"], "khz")[300]
    assert [slow[name] for name in figures] == [2, 2 * MS, 6 * MS, 4 * MS, 8 * MS]
    assert slow["share"] == pytest.approx(0.4) and slow["awake_ns"] is None
    assert {(row["kind"], row["name"]): [row[name] for name in figures] for row in tables["cpu_irq"]} == {
        ("irq", "dev 5"): [1] + [3 * MS] * 4, ("softirq", "NET_RX"): [1] + [2 * MS] * 4}


def test_what_was_not_recorded_is_not_zero():
    trace = Trace()
    trace.switch(0, 0, 7)
    trace.switch(MS, 0, 0, "S")
    document = trace.report()
    assert not {"cpu_frequency", "cpu_idle", "cpu_irq", "wakeup_latency"} & set(document["tables"])
    assert document["tables"]["cpus"][0]["irq_ns"] is None
    assert document["tables"]["thread_states"][0]["runnable_ns"] is None
    assert "frequencies" in findings(document)["not_recorded"]["message"]
    assert "not recorded" in hotlens("report", "trace.txt", "--table", "cpu_idle").stdout
    assert hotlens("report", "trace.txt", "--format", "csv").stdout.splitlines()[0].startswith("usage,run_ns")


def test_wakers_preempters_and_migrations():
    trace = Trace()
    trace.switch(0, 0, 7)
    trace.switch(0, 1, 0)
    trace.wake(1 * MS, 0, 8)
    trace.wake(2 * MS, 1, 8, "sched_wakeup")
    trace.switch(3 * MS, 0, 8, "R+")
    trace.switch(8 * MS, 1, 7)
    trace.irq(9 * MS, 1, 4, True)
    trace.wake(9 * MS, 1, 9)
    trace.irq(10 * MS, 1, 4, False)
    trace.wake(10 * MS, 1, 6, flags="d.h2")
    tables = trace.tables()
    assert {(row["by"], row["tid"]): row["wait_ns"] for row in tables["wakeups"]} == {
        ("task 7", 8): 2 * MS, ("[irq dev 4]", 9): 1 * MS, ("[interrupt]", 6): 0}
    assert totals(tables["preemptions"], "wait_ns", "by_tid", "tid") == {(8, 7): 5 * MS}
    assert totals(tables["migrations"], "migrations", "tid") == {7: 1}
    assert [(row["max_ns"], row["max_at_ns"]) for row in tables["wakeup_latency"]] == [(2 * MS, 1 * MS)]
    assert keyed(tables["threads"], "tid")[7]["irq_ns"] == 1 * MS


@pytest.mark.parametrize("is_woken_again", [False, True])
def test_a_waking_may_overtake_the_switch(is_woken_again):
    trace = Trace()
    trace.switch(0, 0, 7)
    trace.wake(1 * MS, 1, 7)
    trace.switch(2 * MS, 0, 0, "S")
    if is_woken_again:
        trace.wake(5 * MS, 1, 7)
    trace.switch(6 * MS, 0, 7)
    row = trace.tables()["thread_states"][0]
    assert (row["sleeping_ns"], row["runnable_ns"]) == ((3 * MS, 1 * MS) if is_woken_again else (0, 4 * MS))


def test_a_reused_tid_is_another_thread():
    trace = Trace()
    trace.names[5], trace.pids[5] = "parent", 5
    trace.switch(0, 0, 5)
    for start, name, flags in ((1, "first", "3d0f00"), (10, "second", "1200011")):
        trace.names[7] = name
        trace.add(start * MS, 0, "task_newtask", f"pid=7 comm=parent clone_flags={flags} oom_score_adj=0")
        trace.switch(start * MS, 0, 7)
        trace.switch(start * 2 * MS, 0, 5, "X")
    tables = trace.tables()
    assert {row["thread"]: (row["pid"], row["process"], row["run_ns"]) for row in tables["threads"]} == {
        "parent": (5, "parent", 9 * MS), "first": (5, "parent", 1 * MS), "second": (7, "second", 10 * MS)}
    assert totals(tables["process_threads"], "threads", "process") == {"parent": 2, "second": 1}


def three_clusters():
    trace = Trace()
    for cpu, khz in enumerate((1800000, 1800000, 2400000, 2840000)):
        trace.frequency(0, cpu, khz)
        trace.switch(0, cpu, 0 if cpu else 7)
    trace.tick(100 * MS)
    return trace


def test_classes_are_detected_or_given():
    document = three_clusters().report()
    assert [row["class"] for row in document["tables"]["cpus"]] == ["little", "little", "middle", "big"]
    assert "task 7" in findings(document)["stuck_on_little_cores"]["message"]
    document = three_clusters().report("--cores", "big=0,2,little=1,3")
    assert [document["tables"]["thread_cores"][0][f"{name}_ns"] for name in ("big", "middle", "little")] == [
        100 * MS, None, 0]
    assert "stuck_on_little_cores" not in findings(document)
    for cores, cause in (("big=0-1,little=1", "both"), ("huge=1", "huge"), ("0-3", "big=")):
        assert cause in hotlens("report", "trace.txt", "--cores", cores, status=2).stderr


def test_filters_choose_threads_cpus_and_frequencies():
    trace = three_clusters()
    trace.switch(100 * MS, 3, 8)
    trace.tick(150 * MS)
    assert totals(trace.tables("--thread", "task 8")["thread_frequency"], "share", "tid", "cpu", "khz") == {
        (8, 3, 2840000): 1}
    assert totals(trace.tables("--thread", "8")["cpus"], "busy_ns", "cpu") == {3: 50 * MS}
    assert totals(trace.tables("--cpu", "3")["threads"], "run_ns", "tid") == {8: 50 * MS}
    assert totals(trace.tables("--khz", "1800000")["frequency_threads"], "run_ns", "tid") == {7: 150 * MS}
    assert "nothing_chosen" in findings(trace.report("--thread", "nobody"))
    assert "Threads at each frequency" in hotlens("report", "trace.txt", "--cpu", "3", "--khz", "2840000").stdout


def test_findings_need_their_cause():
    troubles = {"run_queue_delay", "interrupt_storm", "frequency_cap"}
    healthy, troubled = Trace(), Trace()
    for trace in (healthy, troubled):
        trace.add(0, 0, "cpu_frequency_limits", "min=300000 max=2000000 cpu_id=0")
        trace.frequency(0, 0, 2000000)
    troubled.add(0, 0, "cpu_frequency_limits", "min=300000 max=900000 cpu_id=0")
    troubled.frequency(0, 0, 900000)
    for step in range(100):
        for trace, state, handler_ns in ((healthy, "S", 5 * US), (troubled, "R", 200 * US)):
            trace.wake(step * MS, 0, 7 + step % 2)
            trace.switch(step * MS, 0, 7 + step % 2, state)
            trace.irq(step * MS, 0, 3, True)
            trace.irq(step * MS + handler_ns, 0, 3, False)
    assert not troubles & set(findings(healthy.report()))
    found = findings(troubled.report())
    assert troubles <= set(found)
    assert "900 MHz" in found["frequency_cap"]["message"] and "dev 3" in found["interrupt_storm"]["message"]


def test_two_traces_are_not_added_up():
    path = three_clusters().save()
    assert "hotlens diff" in hotlens("report", path, path, status=1).stderr


def test_markers_become_zones_and_gauges():
    trace = Trace()
    trace.switch(0, 0, 7)
    for time, text in ((0, "B|7|draw|all"), (1, "B|7|H:[a1,0,0]#bind |M62"), (1, "C|7|queue|4"),
                       (2, "S|7|H:load it 12"), (3, "E|7|"), (4, "C|7|H:queue 10"), (5, "Baseline reached")):
        trace.add(time * MS, 0, "tracing_mark_write", text)
    trace.switch(5 * MS, 0, 8, "S")
    trace.add(8 * MS, 0, "tracing_mark_write", "F|7|H:load it|12|M62")
    trace.switch(9 * MS, 0, 7, "S")
    trace.add(10 * MS, 0, "tracing_mark_write", "E")
    tables = trace.tables()
    assert {row["zone"]: (row["total_ns"], row["self_ns"]) for row in tables["zones"]} == {
        "draw|all": (10 * MS, 8 * MS), "bind": (2 * MS, 2 * MS), "load it": (6 * MS, 6 * MS)}
    assert [(row["gauge"], row["mean"], row["max"]) for row in tables["gauges"]] == [("queue", 8, 10)]
    assert keyed(tables["threads"], "tid")[7]["pid"] == 7


def pinned_thread():
    """Thread 7 has CPU 1 from 2 ms on, with no switch there."""
    trace = Trace()
    trace.running[1] = 7
    trace.switch(0, 0, 5)
    trace.frequency(1 * MS, 1, 1000)
    trace.irq(2 * MS, 1, 9, True)
    trace.irq(3 * MS, 1, 9, False)
    trace.frequency(4 * MS, 1, 2000)
    trace.idle(5 * MS, 0, AWAKE)
    trace.tick(10 * MS)
    return trace


def test_a_thread_that_holds_its_cpu_throughout_has_its_time():
    tables = pinned_thread().tables()
    thread, cpu = keyed(tables["threads"], "tid")[7], tables["cpus"][1]
    assert [thread[name] for name in ("run_ns", "longest_run_ns", "irq_ns", "switches")] == [8 * MS, 8 * MS, MS, 0]
    assert (cpu["busy_ns"], cpu["unknown_ns"], cpu["usage"]) == (8 * MS, 2 * MS, 0.8)
    assert {row["khz"]: row["run_ns"] for row in tables["thread_frequency"] if row["tid"] == 7} == {
        1000: 2 * MS, 2000: 6 * MS}
    assert keyed(tables["cpu_frequency"], "cpu", "khz")[1, 2000]["awake_ns"] == 6 * MS


@pytest.mark.parametrize("doubt", ["another thread", "idle", "loss", "runs elsewhere"])
def test_a_cpu_without_switches_is_unknown_when_in_doubt(doubt):
    trace = pinned_thread()
    if doubt == "loss":
        trace.lose(1, 3)
    elif doubt == "runs elsewhere":
        trace.switch(10 * MS, 0, 7)
    else:
        trace.running[1] = 0 if doubt == "idle" else 8
    trace.tick(10 * MS, 1)
    assert trace.tables()["cpus"][1]["unknown_ns"] == 10 * MS


@pytest.mark.parametrize("state", ["P", "64", "x"])
def test_a_thread_that_comes_back_was_not_dead(state):
    trace = Trace()
    trace.switch(0, 0, 5)
    trace.switch(1 * MS, 0, 6, state)
    trace.switch(2 * MS, 0, 0, "64")
    trace.wake(4 * MS, 0, 5)
    trace.switch(5 * MS, 0, 5)
    rows = trace.tables()["thread_states"]
    assert [(row["tid"], row["sleeping_ns"], row["runnable_ns"]) for row in rows] == [(5, 3 * MS, MS), (6, 0, 0)]


def test_missing_classes_and_cores_are_explained():
    trace = Trace()
    trace.switch(0, 1, 5)
    trace.tick(MS)
    assert "no_core_classes" not in findings(trace.report())
    assert "--cores" in findings(trace.report("--table", "class_threads"))["no_core_classes"]["advice"]
    assert "CPU 6" in findings(trace.report("--cores", "big=6-7,little=0-1"))["no_such_core"]["message"]


def test_an_overview_keeps_the_busiest_cpus_and_points_to_the_rest():
    trace = Trace()
    for cpu in range(256):
        trace.switch(0, cpu, cpu if cpu in (100, 255) else 0)
    trace.switch(MS, 100, 0)
    trace.tick(2 * MS)
    assert [row["cpu"] for row in trace.tables("--top", "2")["cpus"]] == [100, 255]
    text = hotlens("report", "trace.txt").stdout
    assert "\n255 " in text and "--table all" in text
