"""`mem` on sysfs trees laid out as the kernel does, with a stand-in for the hardware."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from guest import Guest
from harness import PERF_NEW, build, findings, hotlens, report, run, table

CPUS = sorted(int(path.parent.name[3:]) for path in Path("/sys/devices/system/cpu").glob("cpu*/topology"))
ALL_CPUS = ",".join(map(str, CPUS))
BASIC, ADDR, CALLCHAIN, DATA_SRC, IDENTIFIER, WEIGHT, WEIGHT_STRUCT = 0x87, 8, 32, 1 << 15, 1 << 16, 1 << 14, 1 << 24
ACCESS = ADDR | DATA_SRC | WEIGHT_STRUCT
FLAGS = {"inherit": 1, "freq": 10, "enable_on_exec": 12, "mmap_data": 17, "exclude_guest": 20, "context_switch": 26,
         "exclude_callchain_user": 22}

SPE_TERMS = {"ts_enable": "config:0", "pa_enable": "config:1", "jitter": "config:16", "branch_filter": "config:32",
             "load_filter": "config:33", "store_filter": "config:34", "event_filter": "config1:0-63",
             "min_latency": "config2:0-11"}
INTEL_TERMS = {"event": "config:0-7", "umask": "config:8-15", "ldlat": "config1:0-15"}


def pmu(name, type, terms, events=(), **files):
    files = {"type": type, **files, **{f"format/{term}": bits for term, bits in terms.items()},
             **{f"events/{event}": code for event, code in dict(events).items()}}
    return {f"sys/bus/event_source/devices/{name}/{path}": text for path, text in files.items()}


def cpuinfo(vendor, family, model):
    return {"proc/cpuinfo": f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}"}


ARM = {**pmu("armv8_pmuv3_0", 9, {"event": "config:0-15"}, cpus=ALL_CPUS),
       **{f"sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1": "0x00000000413fd0c1" for cpu in CPUS}}
NEOVERSE = {**ARM, **pmu("arm_spe_0", 8, SPE_TERMS, cpumask=ALL_CPUS, **{"caps/min_interval": 1024})}
SKYLAKE = {**cpuinfo("GenuineIntel", 6, 85), **pmu("cpu", 4, INTEL_TERMS, {
    "mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"})}
GOLDEN_COVE_EVENTS = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xcd,umask=0x2",
                      "mem-loads-aux": "event=0x03,umask=0x82"}
SAPPHIRE_RAPIDS = {**cpuinfo("GenuineIntel", 6, 143), **pmu("cpu", 4, INTEL_TERMS, GOLDEN_COVE_EVENTS)}
ALDER_LAKE = {**cpuinfo("GenuineIntel", 6, 151), **pmu("cpu_core", 4, INTEL_TERMS, GOLDEN_COVE_EVENTS, cpus=CPUS[0]),
              **pmu("cpu_atom", 10, INTEL_TERMS, {"mem-loads": "event=0xd0,umask=0x5,ldlat=3"}, cpus=CPUS[-1])}
ZEN = {**cpuinfo("AuthenticAMD", 25, 17), **pmu("cpu", 4, {"event": "config:0-7,32-35"}),
       **pmu("ibs_op", 11, {"cnt_ctl": "config:19", "l3missonly": "config:16"})}

ARM_EVENTS = {"cpu_cycles": "event=0x0011", "inst_retired": "event=0x0008"}
BIG_LITTLE = {**pmu("armv8_cortex_a55", 9, {"event": "config:0-15"}, ARM_EVENTS, cpus=CPUS[0]),
              **pmu("armv8_cortex_a76", 10, {"event": "config:0-15"}, ARM_EVENTS, cpus=CPUS[-1])}


def lay_out(machine, root="root"):
    for path, text in machine.items():
        (Path(root) / path).parent.mkdir(parents=True, exist_ok=True)
        (Path(root) / path).write_text(f"{text}\n")
    return str(Path(root).resolve())


@pytest.fixture(scope="module")
def fake_pmu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pmu")
    if hotlens("record", "--sampler", "perf", "-o", folder / "probe", "--", "true", status=None).returncode:
        pytest.skip("perf_event_open is denied")
    return str(build("memory/fake_pmu.c", "-shared", "-fPIC", output=folder / "fake_pmu.so"))


def mem(fake_pmu, machine, *arguments, status=0, command="mem", **environment):
    return hotlens(command, *arguments, status=status,
                   env={**os.environ, "HOTLENS_SYSROOT": lay_out(machine), "LD_PRELOAD": fake_pmu, **environment})


def requests():
    """What was last asked for each event, in the order of opening."""
    found = {}
    for (type, config, period, layout, flags, config1, config2, cpu, leader) in struct.iter_unpack(
            "<I4xQQQ8xQ8xQQ56xii", Path("requests").read_bytes()):
        found[type, config] = {"type": type, "config": config, "config1": config1, "config2": config2, "period": period,
                               "layout": layout, "precise": flags >> 15 & 3, "in_group": leader >= 0,
                               "flags": {name for name, bit in FLAGS.items() if flags >> bit & 1},
                               "cpus": found.get((type, config), {"cpus": set()})["cpus"] | {cpu}}
    return list(found.values())


def hardware_requests():
    return [request for request in requests() if request["type"] != 1]


def picked(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize("arguments, config, config2, period, effective", [
    ([], 0x6_0001_0001, 0, 16384, 16384),
    (["--preset", "loads", "--ldlat", 50], 0x2_0001_0001, 50, 16384, 16384),
    (["--preset", "branches", "-c", 500], 0x1_0001_0001, 0, 500, 1024),
    (["--preset", "all", "-g"], 0x1_0001, 0, 16384, 16384),
    (["-e", "arm_spe_0/load_filter=1,store_filter=1,jitter=1/", "-c", 2000], 0x6_0001_0001, 0, 2000, 1792),
    (["-e", "arm_spe/ts_enable=0,period=4096/"], 0, 0, 4096, 4096)])
def test_spe_is_asked_for_exactly(fake_pmu, arguments, config, config2, period, effective):
    mem(fake_pmu, NEOVERSE, *arguments, "--", "true")
    spe, tracker = requests()
    assert spe == {"type": 8, "config": config, "config1": 0, "config2": config2, "period": period, "precise": 0,
                   "layout": BASIC | IDENTIFIER | DATA_SRC, "in_group": False, "flags": {"inherit", "enable_on_exec"},
                   "cpus": set(CPUS)}
    assert (tracker["type"], tracker["config"]) == (1, 9) and {"mmap_data", "context_switch"} <= tracker["flags"]
    assert report()["meta"]["spe_period"] == effective


@pytest.mark.parametrize("machine, arguments, expected", [
    (SKYLAKE, [], [(4, 0x1CD, 3, 100003, 2, False), (4, 0x82D0, 0, 100003, 2, False)]),
    (SKYLAKE, ["--preset", "loads", "--ldlat", 64], [(4, 0x1CD, 64, 2003, 2, False)]),
    (SAPPHIRE_RAPIDS, ["-c", 997],
     [(4, 0x8203, 0, 997, 0, False), (4, 0x1CD, 3, 997, 2, True), (4, 0x2CD, 0, 997, 2, False)]),
    (ZEN, [], [(11, 1 << 19, 0, 262144, 0, False)]),
    (ZEN, ["-c", 10001], [(11, 1 << 19, 0, 10016, 0, False)])])
def test_pebs_and_ibs_are_asked_for_exactly(fake_pmu, machine, arguments, expected):
    mem(fake_pmu, machine, *arguments, "--", "true")
    found = requests()
    assert picked(found, "type", "config", "config1", "period", "precise", "in_group") == expected
    assert {request["layout"] & ~IDENTIFIER for request in found} == {BASIC | ACCESS}
    assert "mmap_data" in found[0]["flags"] and ("exclude_guest" in found[0]["flags"]) == (machine is not ZEN)


def test_each_kind_of_core_gets_its_own_loads(fake_pmu):
    mem(fake_pmu, ALDER_LAKE, "--preset", "loads", "-g", "--", "true")
    assert picked(requests(), "type", "config", "cpus") == [
        (4, 0x8203, {CPUS[0]}), (4, 0x1CD, {CPUS[0]}), (10, 0x5D0, {CPUS[-1]}), (1, 9, set(CPUS))]
    assert requests()[1]["layout"] & CALLCHAIN


def test_branches_without_spe_are_precise_events(fake_pmu):
    mem(fake_pmu, SKYLAKE, "--preset", "branches", "--", "true")
    assert picked(requests(), "type", "config", "precise") == [(0, 4, 2), (0, 5, 2)]


@pytest.mark.parametrize("arguments, expected", [
    (["--preset", "all"], [(0x8203, 0), (0x1CD, 2), (0x2CD, 2), (4, 2), (5, 2)]),
    (["-e", "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/P}"], [(0x8203, 0), (0x1CD, 2)])])
def test_golden_cove_has_one_counter_of_the_third_level_and_not_for_loads(fake_pmu, arguments, expected):
    mem(fake_pmu, SAPPHIRE_RAPIDS, *arguments, "--", "true", DRIVER="golden cove")
    assert picked(hardware_requests(), "config", "precise") == expected


def test_amd_is_precise_for_cycles_alone(fake_pmu):
    mem(fake_pmu, ZEN, "-e", "cycles:P,instructions:P,branches:pp", "--", "true", command="record", DRIVER="amd")
    assert [(request["config"], request["precise"], "exclude_guest" in request["flags"])
            for request in hardware_requests()] == [(0, 2, False), (1, 0, True), (4, 0, True)]


def test_ibs_may_leave_out_the_kernel_in_any_recording(fake_pmu):
    machine = {**ZEN, **pmu("ibs_op", 11, {"swfilt": "config2:0"})}
    mem(fake_pmu, machine, "-e", "ibs_op//u", "-c", 100001, "--", "true", command="record")
    assert picked(requests(), "config2", "period") == [(1, 100016)]


@pytest.mark.parametrize("arguments, has_chain", [
    (["--call-graph", "dwarf"], False), (["--call-graph", "dwarf", "-e", "cycles:pp"], True),
    (["--call-graph", "dwarf", "-e", "ibs_op//"], True)])
def test_a_precise_sample_brings_the_address_of_its_interrupt(fake_pmu, arguments, has_chain):
    mem(fake_pmu, ZEN, *arguments, "--", "true", command="record")
    assert ("exclude_callchain_user" not in requests()[0]["flags"]) == has_chain


def test_branch_stacks_bring_the_place_of_a_system_call(fake_pmu):
    mem(fake_pmu, SKYLAKE, "--call-graph", "lbr", "--", "true", command="record")
    assert "exclude_callchain_user" not in requests()[0]["flags"]


@pytest.mark.parametrize("machine, driver, configs", [
    (ALDER_LAKE, "golden cove", [4 << 32, 10 << 32]), (BIG_LITTLE, "arm 6.1", [0])])
def test_the_default_profile_is_of_all_kinds_of_core(fake_pmu, machine, driver, configs):
    mem(fake_pmu, machine, "--", "true", command="record", DRIVER=driver)
    assert [request["config"] for request in hardware_requests()] == configs
    assert [row["event"].removesuffix(":u") for row in table("events")] == ["cycles"]


def test_older_kernels_count_arms_kinds_of_core_by_their_own_codes(fake_pmu):
    mem(fake_pmu, BIG_LITTLE, "-e", "{cycles,instructions}", "--", "true", command="stat", DRIVER="arm 6.1")
    assert picked(hardware_requests(), "type", "config", "in_group") == [
        (9, 0x11, False), (9, 8, True), (10, 0x11, False), (10, 8, True)]


@pytest.mark.skipif(not {CPUS[0], CPUS[-1]} <= os.sched_getaffinity(0) or len(CPUS) < 2, reason="needs two CPUs")
def test_a_kind_of_core_is_not_scaled_over_the_time_on_the_other(fake_pmu):
    script = f"taskset -c {CPUS[0]} true; taskset -c {CPUS[-1]} true"
    result = mem(fake_pmu, ALDER_LAKE, "-x,", "-e", "cycles", "--", "sh", "-c", script, command="stat",
                 KINDS=f"{CPUS[0]} {CPUS[-1]}")
    lines = [line.split(",") for line in result.stderr.splitlines() if "cycles" in line]
    assert [(int(count) > 0, share) for count, _, _, _, share, *_ in lines] == [(True, "100.00")] * 2


def test_an_old_kernel_costs_no_precision(fake_pmu):
    mem(fake_pmu, SKYLAKE, "--preset", "loads", "--", "true", OLD_KERNEL="1")
    assert picked(requests(), "precise", "layout") == [(2, BASIC | ADDR | DATA_SRC | WEIGHT)]


def test_spe_goes_through_the_aux_ring_into_a_file_that_perf_opens(fake_pmu):
    subject = build("memory/subject.c")
    result = mem(fake_pmu, NEOVERSE, "-m", ",2", "--", subject, status=3)
    assert re.search(r"load +RAM +500 ", result.stderr) and "look_up+0x0" in result.stderr
    if PERF_NEW:
        lines = run(PERF_NEW, "script", "-i", "hotlens.data", "--itrace=M", "-F", "comm,weight,ip,sym").stdout
        assert [(words[0], int(words[1]), words[3]) for words in map(str.split, lines.splitlines())] == [
            ("subject", 200 + i // 100, "look_up") for i in range(500)]
        assert re.search(r"RAM hit .* look_up .* table\+0x38",
                         run(PERF_NEW, "report", "--mem-mode", "--stdio", "-i", "hotlens.data").stdout)

    subject.unlink()  # the store has it
    document = report()
    assert picked(document["tables"]["memory_instructions"], "function", "samples", "mean_latency") == [
        ("look_up", 500, 202)]
    assert picked(document["tables"]["memory_data"], "data", "samples") == [("table", 500)]
    assert document["meta"]["spe_invalid_packets"] == 0 and "damaged_file" not in findings(document)
    listing = hotlens("annotate").stdout
    assert re.search(r"202.00 +RAM +100% .*return \*entry", listing)
    assert re.search(r"202.00 +RAM +100% .*(mov|ldr) ", listing)
    assert "skid" not in listing


@pytest.mark.parametrize("machine, cause", [
    (ARM, "modprobe arm_spe_pmu"),
    ({**ARM, "sys/devices/system/cpu/vulnerabilities/meltdown": "Mitigation: PTI"}, "kpti=off"),
    ({**cpuinfo("GenuineIntel", 6, 85), **pmu("cpu", 4, INTEL_TERMS)}, "no Intel PEBS"),
    (cpuinfo("AuthenticAMD", 25, 17), "no AMD IBS")])
def test_without_hardware_it_says_why_and_offers_simulation(machine, cause):
    result = hotlens("mem", "--", "touch", "ran", status=125, env={**os.environ, "HOTLENS_SYSROOT": lay_out(machine)})
    assert cause in result.stderr and "count --cache-sim=yes" in result.stderr
    assert not Path("ran").exists() and not Path("hotlens.data").exists()
    assert cause in hotlens("doctor", "--format", "json", env={**os.environ, "HOTLENS_SYSROOT": "root"}).stdout


@pytest.mark.parametrize("arguments, cause", [
    (["-F", 99], "takes no frequency"), (["--preset", "most"], "loads-stores"), (["--ldlat", 5000], "min_latency"),
    (["-e", "arm_spe//", "--ldlat", 9], "does not go with")])
def test_wrong_options_are_refused(fake_pmu, arguments, cause):
    assert cause in mem(fake_pmu, NEOVERSE, *arguments, "--", "true", status=125).stderr


def test_the_kernels_own_data_addresses_and_mappings_are_recorded(fake_pmu):
    """Page faults are the one event with data addresses that every machine has."""
    hotlens("record", "-d", "-e", "page-faults", "-c", 1, "--", "ls")
    ours = hotlens("script", "-G", "-F", "tid,addr,weight").stdout.split()
    assert len(ours) > 60 and len(set(ours[1::3])) > 20
    if PERF_NEW:
        assert ours == run(PERF_NEW, "script", "-G", "-F", "tid,addr,weight", "-i", "hotlens.data").stdout.split()
        with subprocess.Popen(["sleep", "60"]) as sleeper:
            hotlens("record", "-d", "-e", "page-faults", "-p", sleeper.pid, "--duration", "20ms")
            sleeper.kill()
        assert re.search(r"rw-p \[stack\]", run(PERF_NEW, "script", "--show-mmap-events", "-i", "hotlens.data").stdout)
    assert table("events")[0]["event"].startswith("page-faults")


@pytest.mark.guest
def test_arms_own_counter_places_records_within_the_run(tmp_path):
    guest = Guest(tmp_path)
    guest.build("memory/subject.c")
    guest.build("memory/fake_pmu.c", "-shared", "-fPIC", output="fake_pmu.so")
    lay_out(NEOVERSE, guest.root / "neoverse")
    output = guest.run("""
        hotlens mem -- true 2>&1 || true
        HOTLENS_SYSROOT=/neoverse LD_PRELOAD=/usr/bin/fake_pmu.so hotlens mem -q -- subject || true
    """)
    assert "no Arm SPE" in output
    document = report("--symfs", guest.root, file=guest.files / "hotlens.data")
    assert picked(document["tables"]["memory_instructions"], "function", "samples") == [("look_up", 500)]
    during = f"0,{document['meta']['wall_ns'] + 10**9}ns"
    assert report("--time", during, file=guest.files / "hotlens.data")["meta"]["samples"] == 500
