"""What simpleperf and hiperf add to perf.data, and events that a file names only indirectly."""

import collections
import random
import struct
from pathlib import Path

import pytest

from harness import CORPUS, findings, hotlens, report, stacks, table
from perfdata import BASE, CONTEXT_KERNEL, CONTEXT_USER, CPU_CLOCK, KERNEL, START, USER, Recording, padded, record
from tracefiles import message

FOLDER = CORPUS / "perf"
needs_corpus = pytest.mark.skipif(not FOLDER.is_dir(), reason="there is no corpus beside the checkout")
TEXT = 0xffffffc010000000
SCHED_SWITCH = (2, 91)


def save(recording, features):
    data = bytearray(recording.bytes())
    data[72:104] = sum(1 << bit for bit in features).to_bytes(32, "little")
    offset = len(data) + 16 * len(features)
    for bit in sorted(features):
        data += struct.pack("<QQ", offset, len(features[bit]))
        offset += len(features[bit])
    Path("hotlens.data").write_bytes(data + b"".join(features[bit] for bit in sorted(features)))


def features_of(data):
    """The offset and size of each feature."""
    start, size = struct.unpack_from("<QQ", data, 40)
    bits = [bit for bit in range(256) if data[72 + bit // 8] >> bit % 8 & 1]
    return {bit: struct.unpack_from("<QQ", data, start + size + 16 * i) for i, bit in enumerate(bits)}


def sized(data):
    return struct.pack("<I", len(data)) + data


def string(text):
    return sized(text.encode() + b"\0")


def meta(**pairs):
    return "".join(f"{key}\0{value}\0" for key, value in pairs.items()).encode()


def proto_file(path, kind, address, offset, *symbols):
    entries = [(4, message((1, start), (2, size), (3, name.encode()))) for start, size, name in symbols]
    details = {1: 7, 2: 6, 3: 5}[kind], message((1, offset))
    return sized(message((1, path.encode()), (2, kind), (3, address), *entries, details))


def plain_file(path, kind, address, offset, *symbols):
    body = path.encode() + struct.pack("<xIQI", kind, address, len(symbols))
    body += b"".join(struct.pack("<QI", start, size) + name.encode() + b"\0" for start, size, name in symbols)
    return sized(body + (bytes(4) if kind == 3 else b"" if offset is None else struct.pack("<Q", offset)))


def add_map(recording, path, start, offset, protection=5, mode=USER):
    body = struct.pack("<iiQQQ24xII", 7, 7, start, 0x1000, offset, protection, 2)
    recording.add(10, body + padded(path), 7, None, mode)


def folded(*arguments):
    return {";".join(frames[1:]).replace("_[k]", "").replace("_[j]", ""): cost for frames, cost in stacks(*arguments)}


@pytest.mark.parametrize("bit, entry, offset", [(128, plain_file, 0x2000), (128, plain_file, None),
                                                (132, proto_file, 0x2000)])
def test_simpleperf_symbols(bit, entry, offset):
    recording = Recording()
    add_map(recording, "/a.apk!/lib/libx.so", BASE, 0x2000)
    add_map(recording, "/a.vdex", 2 * BASE, 0x4000, protection=1)
    add_map(recording, "/vendor/touch.ko", TEXT, 0, mode=KERNEL)
    recording.sample(7, [2 * BASE + 0x10, BASE + 0x20], period=3)
    recording.sample(7, [TEXT + 0x104], period=5, mode=KERNEL, chain=[CONTEXT_KERNEL, TEXT + 0x104])
    save(recording, {129: meta(event_type_info="cpu-cycles,0,0"), bit: b"".join([
        entry("/a.apk!/lib/libx.so", 2, 0x3000, offset, (0x3000, 0x20, "before"), (0x3020, 8, "native")),
        entry("/a.vdex", 3, 0, 0, (0x4000, 0x10, "A.before"), (0x4010, 8, "A.run")),
        entry("/vendor/touch.ko", 1, 0x40, 0x100, (0x40, 8, "touch_irq"))])})
    assert folded() == {"A.run;native": 3, "touch_irq": 5}
    assert [row["event"] for row in table("events")] == ["cycles"]


def test_compiled_java_methods_share_a_module_and_may_reuse_an_address():
    recording = Recording()
    files = b""
    for period, (span, name) in enumerate([("0-800", "A.first"), ("800-1600", "A.second")], 1):
        add_map(recording, f"perf.data_jit_app_cache:{span}", BASE, BASE, protection=0x4004)
        recording.sample(7, [BASE + 4], period=period)
        files += proto_file(f"perf.data_jit_app_cache:{span}", 2, 0, 0, (BASE, 64, name))
    save(recording, {129: meta(trace_offcpu="false"), 132: files})
    assert folded() == {"A.first": 1, "A.second": 2}
    assert [row["module"] for row in table("modules")] == ["[JIT app cache]"]


def test_old_simpleperf_has_its_symbols_in_records():
    recording = Recording()
    kallsyms = "".join(f"{TEXT + 16 * i:x} T kernel_{i}\n" for i in range(4000)).encode()
    body = sized(kallsyms)
    whole = struct.pack("<IHH", 32769, (len(body) + 8) >> 16, (len(body) + 8) & 0xffff) + body
    recording.records += [record(32772, whole[i:i + 60000]) for i in range(0, len(whole), 60000)] + [record(32773, b"")]
    recording.records.append(record(66, sized(b"tracing data inside the record..")))
    add_map(recording, "/system/lib/libx.so", BASE, 0x1000)
    recording.sample(7, [TEXT + 16 * 3999], mode=KERNEL,
                     chain=[CONTEXT_KERNEL, TEXT + 16 * 3999, TEXT + 20, CONTEXT_USER, BASE + 8])
    recording.records += [record(32770, struct.pack("<3Q", 2, 9, 0x5000) + padded("/system/lib/libx.so")),
                          record(32771, struct.pack("<3Q", 0x5000, 16, 9) + padded("work"))]
    save(recording, {11: struct.pack("<I", 1) + string("/system/xbin/simpleperf")})
    assert folded() == {"work;kernel_1;kernel_3999": 1}
    assert "damaged_file" not in findings(report())


def test_mappings_of_tasks_that_were_running_already():
    recording = Recording()
    add_map(recording, "/libx.so", BASE, 0)
    first = recording.records.pop()
    recording.sample(7, [BASE])
    save(recording, {129: meta(a="b"), 132: proto_file("/libx.so", 2, 0, 0, (0, 8, "work")), 134: first})
    assert folded() == {"work": 1}


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_switch_stands_for_the_time_until_the_thread_runs_again(is_compressed):
    recording = Recording(CPU_CLOCK, SCHED_SWITCH)
    add_map(recording, "/libx.so", BASE, 0)
    recording.sample(7, [BASE], period=250, time=START + 10000)
    recording.sample(7, [BASE + 8], event=1, time=START + 11000)
    recording.add(14, b"", 7, START + 11010, misc=1 << 13)
    recording.add(14, b"", 8, START + 12000)
    recording.add(14, b"", 7, START + 18000)
    recording.sample(7, [BASE + 16], event=1, time=START + 20000)
    recording.sample(7, [BASE], period=250, time=START + 20500)
    if is_compressed:
        # One zstd frame of one stored block, cut across records.
        data = b"".join(recording.records)
        frame = b"\x28\xb5\x2f\xfd\0\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data
        recording.records = [record(81, frame[i:i + 101]) for i in range(0, len(frame), 101)]
    save(recording, {129: meta(trace_offcpu="true", event_type_info="cpu-clock,1,0\nsched:sched_switch,2,91"),
                     132: proto_file("/libx.so", 2, 0, 0, (0, 8, "work"), (8, 8, "sleep"), (16, 8, "lock"))})
    assert folded("-e", "offcpu-time") == {"sleep": 7000, "lock": 500}
    assert folded("-e", "cpu-clock") == {"work": 500}


def hiperf_file(path, kind, address, offset, *symbols):
    head = string(path) + struct.pack("<IQQ", kind, address, offset) + string("") + struct.pack("<I", len(symbols))
    return head + b"".join(struct.pack("<QI", start, size) + string(name) for start, size, name in symbols)


def test_hiperf_symbols_and_shared_stacks():
    recording = Recording()
    add_map(recording, "/system/lib/libx.so", BASE, 0x1000)
    add_map(recording, "hi_irq", TEXT - 0x1000, 0, mode=KERNEL)
    chain = [CONTEXT_KERNEL, TEXT + 0x48, TEXT - 0xff8, CONTEXT_USER, BASE + 0x10, BASE + 0x24]
    nodes = b""
    for i, address in enumerate(chain, 1):
        caller = i + 1 if i < len(chain) else 0
        nodes += struct.pack("<IQ", i, address % 2**40 | caller << 40 | address & 2**63)
    for index, leaf, mode in [(1, TEXT + 0x48, KERNEL), (4, BASE + 0x10, USER)]:
        body = struct.pack("<QQiiQQQQQ", 1, leaf, 7, 7, recording.when(None), 0, index, 0, index | (7 - index) << 23)
        recording.records.append(record(9, body, mode))
    save(recording, {6: string("aarch64"), 197: struct.pack("<4I", 1, 7, 4096, len(chain)) + nodes, 192: b"".join([
        struct.pack("<I", 3),
        hiperf_file("/system/lib/libx.so", 2, 0x2000, 0x1000, (0x2011, 16, "thumb"), (0x2020, 16, "main")),
        hiperf_file("/vendor/modules/hi_irq.ko", 1, 2**64 - 1, 0, (0, 16, "irq")),
        hiperf_file("[kernel.kallsyms]", 0, 2**64 - 1, 0, (TEXT + 0x40, 0, "schedule"), (TEXT, 0, "other"))])})
    assert folded() == {"main;thumb;irq;schedule": 1, "main;thumb": 4}


def test_events_are_named_after_their_pmu():
    recording = Recording((11, 0x1a), (0, 8 << 32))
    recording.sample(7, [BASE])
    recording.sample(7, [BASE], event=1)
    save(recording, {16: struct.pack("<II", 2, 11) + string("ibs_op") + struct.pack("<I", 8) + string("cpu_atom")})
    assert [row["event"] for row in table("events")] == ["ibs_op/config=0x1a/", "cpu_atom/cycles/"]


@needs_corpus
@pytest.mark.parametrize("name, bit", [("simpleperf-arm64-two-functions", 128), ("simpleperf-arm64-offcpu", 132),
                                       ("simpleperf-arm64-vendor-records", 128), ("hiperf-armv7", 192),
                                       ("hiperf-arm64-unaligned-records", 192)])
def test_real_files_are_named_from_their_own_tables(name, bit):
    path = FOLDER / f"{name}.data"
    data = path.read_bytes()
    start, size = features_of(data)[bit]
    lines = hotlens("script", path, "-G", "--no-demangle", "-F", "ip,sym").stdout.splitlines()
    names = collections.Counter(line.split(None, 1)[1] for line in lines)
    assert names.pop("[unknown]", 0) <= len(lines) / 10
    assert all(name.encode() in data[start:start + size] for name in names)


@needs_corpus
def test_real_events_and_recorders():
    for name, events, recorder in [
            ("hiperf-armv7", ["cycles"], "hiperf"),
            ("simpleperf-arm64-offcpu", ["cpu-clock:u", "offcpu-time"], "simpleperf 1.build.7903739")]:
        document = report("--table", "events", file=FOLDER / f"{name}.data")
        assert [row["event"] for row in document["tables"]["events"]] == events
        assert document["meta"]["recorder"] == recorder


@needs_corpus
@pytest.mark.parametrize("name, bit", [("simpleperf-arm64-two-functions", 128), ("simpleperf-arm64-offcpu", 132),
                                       ("hiperf-armv7", 192), ("x86-uprobe-tracepoint-perf4.9", 1),
                                       ("x86-user-events-tracepoints-perf6.6", 1)])
def test_damaged_sections_lose_no_sample(name, bit, monkeypatch):
    # libtraceevent drops a few bytes when it gives up on a format.
    Path("leaks").write_text("leak:libtraceevent\n")
    monkeypatch.setenv("LSAN_OPTIONS", "suppressions=leaks:print_suppressions=0")
    data = (FOLDER / f"{name}.data").read_bytes()
    start, size = features_of(data)[bit]
    arguments = ["script", "damaged.data", "-G", "-F", "tid,trace,ip,sym"]
    Path("damaged.data").write_bytes(data)
    count = hotlens(*arguments).stdout.count("\n")
    generator = random.Random(name)
    for _ in range(8):
        damaged = bytearray(data)
        for _ in range(generator.choice([1, 10, 40])):
            damaged[start + generator.randrange(min(size, 4000))] = generator.choice(b"\0\xff%\"(),/09[ \n")
        Path("damaged.data").write_bytes(damaged)
        result = hotlens(*arguments)
        assert result.stdout.count("\n") == count
        assert all("damaged.data" in line for line in result.stderr.splitlines())
