"""Writes one list of kernel events in each scheduler format, from the formats' descriptions."""

import random
import struct
import zlib
from collections import Counter, namedtuple

# `tid` was running. An event named "lost" is a gap of fields["count"] events before the CPU's next one.
Event = namedtuple("Event", "time cpu tid name fields")
START = 5000 * 10**9
PAGE = 4096
AWAKE = 2**32 - 1
IPI_ADDRESS = 0xC0100000
IPI_REASON = "Rescheduling interrupts"
NAMES = {0: "swapper", 11: "Jit thread pool", 12: "kworker/2:1", 13: "a-1 [0] x=y", 14: "#1", 15: "café", 16: "plain"}
LETTERS = {0: "R", 1: "S", 2: "D", 0x100: "R+", 0x80: "I"}

# Each event's numbers in Perfetto and in htrace, and its fields: name, C type and protobuf number.
WAKEUP = [("comm", "comm", 1), ("pid", "int", 2), ("prio", "int", 3), ("target_cpu", "int", 5)]
POWER = [("state", "u32", 1), ("cpu_id", "u32", 2)]
KINDS = {
    "sched_switch": (4, 2417, [("prev_comm", "comm", 1), ("prev_pid", "int", 2), ("prev_prio", "int", 3),
                               ("prev_state", "long", 4), ("next_comm", "comm", 5), ("next_pid", "int", 6),
                               ("next_prio", "int", 7)]),
    "sched_waking": (20, 2422, WAKEUP),
    "cpu_frequency": (11, 2003, POWER),
    "cpu_idle": (13, 2005, POWER),
    "irq_handler_entry": (36, 1500, [("irq", "int", 1), ("name", "__data_loc char[]", 2)]),
    "irq_handler_exit": (37, 1501, [("irq", "int", 1), ("ret", "int", 2)]),
    "softirq_entry": (24, 1502, [("vec", "u32", 1)]),
    "softirq_exit": (25, 1503, [("vec", "u32", 1)]),
    "ipi_entry": (21, 1400, [("reason", "const char *", 1)]),
    "ipi_exit": (22, 1401, [("reason", "const char *", 1)]),
    "print": (3, 1109, [("buf", "__rel_loc char[]", 2)]),
}
IDS = {name: 300 + number for number, name in enumerate(KINDS)}


def switch(time, cpu, previous, state, following):
    return Event(time, cpu, previous, "sched_switch",
                 dict(prev_comm=NAMES[previous], prev_pid=previous, prev_prio=120, prev_state=state,
                      next_comm=NAMES[following], next_pid=following, next_prio=-2))


def random_events(seed, count=1500, cpus=3):
    """Whole microseconds apart, and now and then by more than a page entry's 27 bits."""
    chance = random.Random(seed)
    running, asleep, time = [0] * cpus, set(), START
    events = [switch(time, cpu, 0, 0, 0) for cpu in range(cpus)]

    def add(name, /, **fields):
        nonlocal time
        time += 1000 * (200_000 if chance.random() < 0.005 else chance.randint(1, 300))
        events.append(Event(time, cpu, running[cpu], name, fields))

    while len(events) < count:
        cpu, kind = chance.randrange(cpus), chance.randrange(10)
        following = chance.choice([tid for tid in NAMES if not tid or tid not in running])
        if kind < 4 and following != running[cpu]:
            if following in asleep:
                add("sched_waking", comm=NAMES[following], pid=following, prio=120, target_cpu=cpu)
                asleep.remove(following)
            state = chance.choice(list(LETTERS)) if running[cpu] else 0
            add("sched_switch", **switch(0, cpu, running[cpu], state, following).fields)
            asleep |= {running[cpu]} if state & 0xFF else set()
            running[cpu] = following
        elif kind == 4:
            add("cpu_frequency", state=chance.choice([300000, 1800000]), cpu_id=chance.randrange(cpus))
        elif kind == 5 and not running[cpu]:
            add("cpu_idle", state=chance.randrange(2), cpu_id=cpu)
            add("cpu_idle", state=AWAKE, cpu_id=cpu)
        elif kind == 6:
            irq, vector = chance.randrange(2), chance.randrange(3)
            add("softirq_entry", vec=vector)
            add("irq_handler_entry", irq=irq, name=f"disk {irq}")
            add("irq_handler_exit", irq=irq, ret=1)
            add("softirq_exit", vec=vector)
        elif kind == 7:
            add("ipi_entry", reason=IPI_REASON)
            add("ipi_exit", reason=IPI_REASON)
        elif kind == 8:
            add("print", buf="note " + "x" * chance.randrange(200) + "\n")
    return events


def run_times(events):
    """Nanoseconds by tid. A gap ends a CPU's run at its last event."""
    times, open_runs, latest = Counter(), {}, {}
    for event in events:
        if event.name in ("sched_switch", "lost") and event.cpu in open_runs:
            tid, since = open_runs.pop(event.cpu)
            times[tid] += (latest[event.cpu] if event.name == "lost" else event.time) - since
        if event.name == "sched_switch":
            open_runs[event.cpu] = event.fields["next_pid"], event.time
        latest[event.cpu] = event.time
    for tid, since in open_runs.values():
        times[tid] += events[-1].time - since
    return {tid: time for tid, time in times.items() if tid and time}


def by_cpu(events):
    return [[event for event in events if event.cpu == cpu] for cpu in range(max(e.cpu for e in events) + 1)]


def arguments(event):
    fields = event.fields
    if event.name == "sched_switch":
        fields = {**fields, "prev_state": LETTERS[fields["prev_state"]] + " ==>"}
    if event.name == "print":
        return "tracing_mark_write: " + fields["buf"].strip()
    return f"({fields['reason']})" if "reason" in fields else " ".join(f"{key}={fields[key]}" for key in fields)


def text(events, line="{comm:>16}-{tid:<7} (-------) [{cpu:03}] d..2. {seconds}: {name}: {arguments}"):
    return "".join(f"CPU:{event.cpu} [LOST {event.fields['count']} EVENTS]\n" if event.name == "lost" else
                   line.format(comm=NAMES[event.tid], seconds=f"{event.time // 10**9}.{event.time // 1000 % 10**6:06}",
                               arguments=arguments(event), **event._asdict()) + "\n" for event in events).encode()


def field_size(c_type, long_size):
    return {"comm": 16, "long": long_size, "const char *": long_size}.get(c_type, 4)


def event_format(name, long_size):
    lines = [f"name: {name}", f"ID: {IDS[name]}", "format:"]
    offset = 0
    common = [("unsigned short common_type", 2), ("unsigned char common_flags", 1),
              ("unsigned char common_preempt_count", 1), ("int common_pid", 4)]
    own = [(f"char {field}[16]" if c_type == "comm" else f"{c_type} {field}", field_size(c_type, long_size))
           for field, c_type, _ in KINDS[name][2]]
    for declaration, size in common + own:
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int('int' in declaration)};")
        lines += [""] * ("common_pid" in declaration)
        offset += size
    return "\n".join(lines + ["", 'print fmt: "-"', ""]).encode()


def record(event, long_size):
    data, tail = struct.pack("<HBBi", IDS[event.name], 0, 0, event.tid), b""
    for field, c_type, _ in KINDS[event.name][2]:
        value, size = event.fields[field], field_size(c_type, long_size)
        if "_loc" in c_type:
            tail = value.encode() + b"\0"
            value = len(tail) << 16 | (len(data) + 4 if "data" in c_type else 0)
        value = IPI_ADDRESS if c_type == "const char *" else value
        data += value.encode().ljust(16, b"\0") if c_type == "comm" else (value % 256**size).to_bytes(size, "little")
    return data + tail + bytes(-len(tail) % 4)


def pages(events, long_size=8):
    """One CPU's ring buffer, with extended and absolute times and discarded events among its entries."""
    done, body, start, latest, missed = b"", b"", 0, 0, 0

    def page():
        commit = len(body) | (3 << 30 if missed else 0)
        return (struct.pack("<Q", start) + commit.to_bytes(long_size, "little") + body
                + missed.to_bytes(long_size, "little")).ljust(PAGE, b"\0")

    for number, event in enumerate(events):
        if body and (event.name == "lost" or len(body) > PAGE - 320):
            done, body, missed = done + page(), b"", 0
        if event.name == "lost":
            missed = event.fields["count"]
            continue
        if not body:
            start = latest = event.time
        delta, latest, data = event.time - latest, event.time, record(event, long_size)
        if number % 7 == 6:
            body, delta = body + struct.pack("<II", (latest << 5 | 31) % 2**32, latest >> 27), 0
        elif delta >> 27:
            body, delta = body + struct.pack("<II", (delta << 5 | 30) % 2**32, delta >> 27), 0
        elif number % 7 == 3 and delta:
            body, delta = body + struct.pack("<III", 1 << 5 | 29, 8, 0xFFFFFFFF), delta - 1
        is_short = len(data) <= 112
        body += (struct.pack("<I", delta << 5 | len(data) // 4) if is_short
                 else struct.pack("<II", delta << 5, len(data) + 4)) + data
    return done + (page() if body else b"")


def page_format(long_size):
    return (f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n"
            f"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long_size};\tsize:{PAGE - 8 - long_size};\tsigned:1;\n").encode()


STRINGS = f'{IPI_ADDRESS:#x} : "{IPI_REASON}"\n'.encode()
CMDLINES = "".join(f"{tid} {name}\n" for tid, name in NAMES.items() if tid).encode()


def sized(data, code="Q"):
    return struct.pack("<" + code, len(data)) + data


def all_formats(long_size):
    return (b"\1\0\0\0all\0" + struct.pack("<I", len(KINDS))
            + b"".join(sized(event_format(name, long_size)) for name in KINDS))


def trace_dat(*instances, long_size=8):
    """Version 6. Each instance is a list of events on the same CPUs."""
    buffers = [[pages(own, long_size) for own in by_cpu(events)] for events in instances]
    head = (b"\x17\x08\x44tracing6\0\0" + struct.pack("<BI", long_size, PAGE) + b"header_page\0"
            + sized(page_format(long_size)) + b"header_event\0" + sized(b"") + bytes(4) + all_formats(long_size)
            + sized(b"", "I") + sized(STRINGS, "I") + sized(CMDLINES) + struct.pack("<I", len(buffers[0])))
    first = 4 * PAGE
    offset, tables = first + PAGE * len(buffers), []
    for buffer in buffers:
        tables.append(b"flyrecord\0")
        for data in buffer:
            tables[-1] += struct.pack("<QQ", offset, len(data))
            offset += len(data)
    options = b"".join(b"\3\0" + sized(struct.pack("<Q", first + PAGE * number) + b"own%d\0" % number, "I")
                       for number in range(1, len(buffers)))
    return ((head + b"options  \0" + options + b"\0\0" + tables[0]).ljust(first + PAGE, b"\0")
            + b"".join(table.ljust(PAGE, b"\0") for table in tables[1:]) + b"".join(map(b"".join, buffers)))


def trace_dat_7(events, compression="zlib", ticks_per_ns=1):
    """With a chunk for each page, and two sections of options."""
    def packed(data):
        block = (zlib.compress if compression == "zlib" else zstd)(data)
        return struct.pack("<II", len(block), len(data)) + block

    def add(number, body, is_packed=True):
        nonlocal file
        file += struct.pack("<HHI", number, is_packed, 0) + sized(body)
        return struct.pack("<Q", len(file) - len(body) - 16)

    def options(*pairs):
        return add(0, b"".join(struct.pack("<H", number) + sized(data, "I") for number, data in pairs), False)

    head = b"\x17\x08\x44tracing7\0\0" + struct.pack("<BI", 8, PAGE) + compression.encode() + b"\0" + b"1.0\0"
    file = head + bytes(8)
    descriptions = [(number, add(number, packed(body))) for number, body in [
        (16, b"header_page\0" + sized(page_format(8)) + b"header_event\0" + sized(b"")), (17, bytes(4)),
        (18, all_formats(8)), (19, bytes(4)), (20, sized(STRINGS, "I")), (21, sized(CMDLINES))]]
    body, rows = b"", []
    for cpu, own in enumerate(by_cpu([event._replace(time=event.time * ticks_per_ns) for event in events])):
        data = pages(own)
        chunks = b"".join(packed(data[start:start + PAGE]) for start in range(0, len(data), PAGE))
        rows.append(struct.pack("<IQQ", cpu, len(file) + 16 + len(body), len(chunks)))
        body += struct.pack("<I", len(data) // PAGE) + chunks
    buffer = add(3, body) + b"\0x86-tsc\0" + struct.pack("<II", PAGE, len(rows)) + b"".join(rows)
    last = options((3, buffer), (14, struct.pack("<IIQ", 1024 // ticks_per_ns, 10, 0)), (0, bytes(8)))
    first = options(*descriptions, (8, struct.pack("<I", len(rows))), (0, last))
    return head + first + file[len(head) + 8:]


def hitrace_raw(events, long_size=8, is_32_bit_program=False):
    """With a Linux kernel's pages, each CPU's in two segments."""
    cpus = [pages(own, long_size) for own in by_cpu(events)]
    segments = [(1, b"".join(event_format(name, long_size) for name in KINDS))]
    segments += [(4 + cpu, data[:PAGE]) for cpu, data in enumerate(cpus)]
    segments += [(4 + cpu, data[PAGE:]) for cpu, data in enumerate(cpus)]
    segments += [(2, CMDLINES), (3, b"12 11\n"), (31, STRINGS), (77, b"a later kind")]
    return (struct.pack("<HBxHxxI", 0xDF49, 0, 1, len(cpus) << 1 | (is_32_bit_program or long_size == 4))
            + b"".join(struct.pack("<Bxxx", kind) + sized(body, "I") for kind, body in segments))


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields, keeps_zeros=True):
    out = b""
    for number, value in fields:
        value = value.encode() if isinstance(value, str) else value
        if isinstance(value, bytes):
            out += varint(number << 3 | 2) + varint(len(value)) + value
        elif value or keeps_zeros:
            out += varint(number << 3) + varint(value)
    return out


def fields_of(data):
    """The numbers and values of a message's fields."""
    place = 0

    def take_varint():
        nonlocal place
        start = place
        while data[place] >= 128:
            place += 1
        place += 1
        return sum((byte & 127) << 7 * index for index, byte in enumerate(data[start:place]))

    while place < len(data):
        number, wire = divmod(take_varint(), 8)
        value = take_varint() if wire in (0, 2) else {1: 8, 5: 4}[wire]
        if wire:
            value, place = data[place:place + value], place + value
        yield number, value


def bundles(events, size=40):
    """(CPU, follows a gap, events), as a recorder drains the CPUs in turn."""
    found = []
    for cpu, own in enumerate(by_cpu(events)):
        found.append((cpu, False, []))
        for event in own:
            if event.name == "lost" or len(found[-1][2]) == size:
                found.append((cpu, event.name == "lost", []))
            if event.name != "lost":
                found[-1][2].append(event)
    return sorted(found, key=lambda bundle: bundle[2][-1].time)


def payload(event, **options):
    return message(*[(number, event.fields[field]) for field, _, number in KINDS[event.name][2]], **options)


def compact(events):
    names, fields = list(NAMES.values()), [(5, name) for name in NAMES.values()]
    for kind, numbers, keys in [("sched_switch", (1, 6, 2, 3, 4), ("next_comm", "prev_state", "next_pid", "next_prio")),
                                ("sched_waking", (7, 11, 8, 9, 10), ("comm", "pid", "target_cpu", "prio"))]:
        own = [event for event in events if event.name == kind]
        columns = [[event.time - (own[i - 1].time if i else 0) for i, event in enumerate(own)],
                   [names.index(event.fields[keys[0]]) for event in own],
                   *([event.fields[key] for event in own] for key in keys[1:])]
        fields += [(number, b"".join(map(varint, column))) for number, column in zip(numbers, columns) if column]
    return message(*fields)


def statistics(phase, lost):
    """Three events were overwritten before the recording began."""
    return message((1, phase), (2, message((1, 0), (3, 3 + lost))), keeps_zeros=False)


def lost_in(events):
    return sum(event.fields["count"] for event in events if event.name == "lost")


def perfetto_packets(events, is_compact=False):
    packets = [message((34, statistics(1, 0)), (10, 1))]
    for cpu, follows_gap, own in bundles(events):
        plain = [(2, message((1, event.time), (2, event.tid), (KINDS[event.name][0], payload(event)))) for event in own
                 if not is_compact or not event.name.startswith("sched_")]
        bundle = message((1, cpu), *plain, *[(3, 1)] * follows_gap, *([(4, compact(own))] if is_compact else []))
        packets.append(message((1, bundle), (10, 2), *[(42, 1)] * (len(packets) == 1)))
    return packets + [message((34, statistics(2, lost_in(events))), (10, 1))]


def perfetto(packets, field=50, compress=None):
    if compress:
        packets = [message((field, compress(perfetto(packets[i:i + 15])))) for i in range(0, len(packets), 15)]
    return message(*[(1, packet) for packet in packets])


def section(kind, body):
    return (b"OHOSPROF" + struct.pack("<QII32xI", 1024 + len(body), 0x10000, 0, kind)).ljust(1024, b"\0") + body


def htrace(events):
    def lean(*fields):
        return message(*fields, keeps_zeros=False)

    results = [lean((1, statistics(0, 0)))]
    for cpu, follows_gap, own in bundles(events):
        results.append(lean((2, lean((1, cpu), (3, int(follows_gap)), *[
            (2, lean((1, event.time), (3, NAMES[event.tid]), (50, lean((4, event.tid))),
                     (KINDS[event.name][1], payload(event, keeps_zeros=False)))) for event in own]))))
    results.append(lean((1, statistics(1, lost_in(events)))))
    records = [lean((1, "ftrace-plugin_config"), (3, b"\xff"))] + [lean((1, "ftrace-plugin"), (3, r)) for r in results]
    return section(0, b"".join(sized(data, "I") for data in records))


def zstd(data):
    """A frame of stored blocks."""
    blocks = [data[start:start + 2**16] for start in range(0, len(data), 2**16)]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(
        (len(block) << 3 | (number == len(blocks) - 1)).to_bytes(3, "little") + block
        for number, block in enumerate(blocks))


def systrace(events, dump=b""):
    return (b"<!DOCTYPE html>\n<html>\n<script>find('<script class=\"trace-data\">', 'var linuxPerfData')</script>\n"
            + b"".join(b'  <script class="trace-data" type="application/text">\n' + block + b"  </script>\n"
                       for block in (dump, b"# tracer: nop\n" + text(events), b'{"traceEvents": []}')) + b"</html>\n")


def legacy_systrace(events):
    return (b'<html>\n<script>\n  var linuxPerfData = "\\\n' + text(events).replace(b"\n", b"\\n\\\n")
            + b'  dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n";\n</script>\n</html>\n')


WRITERS = {
    "ftrace": text,
    "ftrace by CPU": lambda events: b"".join(b"# tracer: nop\n" + text(own) for own in by_cpu(events)),
    "latency": lambda events: text(events, "{comm:>8}-{tid:<5} {cpu:3}d..2 {seconds}: {name}: {arguments}"),
    "perf script": lambda events: text(events, "{comm:>16} {tid:5} [{cpu:03}] {seconds}:   sched:{name}: {arguments}"),
    "atrace -z": lambda events: b"capturing trace... done\nTRACE:\n" + zlib.compress(text(events)),
    "atrace -z through a terminal": lambda events: (b"TRACE:\n" + zlib.compress(text(events))).replace(b"\n", b"\r\n"),
    "systrace": systrace,
    "legacy systrace": legacy_systrace,
    "trace.dat": trace_dat,
    "32-bit trace.dat": lambda events: trace_dat(events, long_size=4),
    "trace.dat 7": trace_dat_7,
    "trace.dat 7 in ticks": lambda events: trace_dat_7(events, "zstd", ticks_per_ns=4),
    "hitrace": hitrace_raw,
    "32-bit hitrace": lambda events: hitrace_raw(events, long_size=4),
    "32-bit hitrace, 64-bit kernel": lambda events: hitrace_raw(events, is_32_bit_program=True),
    "Perfetto": lambda events: perfetto(perfetto_packets(events)),
    "compact Perfetto": lambda events: perfetto(perfetto_packets(events, is_compact=True)),
    "zlib Perfetto": lambda events: perfetto(perfetto_packets(events, is_compact=True), 50, zlib.compress),
    "zstd Perfetto": lambda events: perfetto(perfetto_packets(events), 133, zstd),
    "htrace": htrace,
}
