"""Classes of instructions, the mix of functions and loops, and its findings."""

import collections
import os
import platform
import re
from pathlib import Path

import pytest

from codedata import Code, Recording, annotate, assemble
from harness import findings, report, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="assembles x86 with the host's tools")

PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotlens-peers"
SVE_BLAS = PEERS / "sve-blas/usr/lib/aarch64-linux-gnu/openblas-pthread/libopenblas.so.0"
MIX_FINDINGS = {"starved_of_data", "compute_saturated", "branch_heavy", "store_pressure", "not_vectorised"}

# By the architectures' manuals. Some would fool a match by substring.
AARCH64 = """
load scalar: ldp x0, x1, [sp] | ldur w0, [x1, -3] | ldr d0, [x1, x2] | ldadd w0, w1, [x2] | ldaxr x0, [x1]
load scalar: ld1 {v0.d}[1], [x0] | ldp d0, d1, [x0], 16 | ldrsw x0, .
load 128-bit: ldp q0, q1, [x0] | ld2 {v0.2d, v1.2d}, [x0] | ldr q0, [x0] | ld1r {v0.2d}, [x0]
load SVE: ld1d z0.d, p0/z, [x0] | ld1rd z0.d, p0/z, [x0] | ld1d z0.d, p0/z, [x0, z1.d, lsl 3] | ldr z0, [x0]
store scalar: stp x29, x30, [sp, -16]! | stur x0, [x1, -8] | strb w0, [x1] | stlxr w0, x1, [x2] | dc zva, x0
store 128-bit: stp q0, q1, [x0] | st1 {v0.2d}, [x0]
store SVE: st1d z0.d, p0, [x0]
fma scalar: fmadd d0, d1, d2, d3 | fnmsub s0, s1, s2, s3 | fmla d0, d1, v2.d[0]
fma 128-bit: fmla v0.2d, v1.2d, v2.2d | fmls v0.2d, v1.2d, v2.d[1] | bfmmla v0.4s, v1.8h, v2.8h
fma 64-bit: fmla v0.2s, v1.2s, v2.2s
fma SVE: fmla z0.d, p0/m, z1.d, z2.d | fmad z0.d, p0/m, z1.d, z2.d | fmla z0.d, z1.d, z2.d[0]
fp scalar: fadd d0, d1, d2 | fmul d0, d1, d2 | fcmp d0, d1 | scvtf d0, x1 | fmov d0, x1 | fsqrt d0, d1
fp 128-bit: fadd v0.2d, v1.2d, v2.2d | fmul v0.2d, v1.2d, v2.d[0] | fneg v0.4s, v1.4s
fp SVE: fmul z0.d, z1.d, z2.d | faddv d0, p0, z1.d
alu scalar: subs x0, x0, 1 | cmp x0, x1 | eor x0, x1, x2 | madd x0, x1, x2, x3
alu scalar: adrp x0, . | incd x0 | csel x0, x1, x2, eq
alu 128-bit: add v0.4s, v1.4s, v2.4s | mla v0.4s, v1.4s, v2.4s
alu SVE: whilelt p0.d, x0, x1 | add z0.d, z1.d, z2.d
control scalar: cbnz x0, 1f | 1: tbz w0, 3, 1b | b.ne 1b | b 1b | bl strlen | blr x0 | br x0 | ret
other scalar: prfm pldl1strm, [x0] | prfd pldl1keep, p0, [x0] | nop | svc 0 | dmb ish | mrs x0, tpidr_el0 | bti c
"""
X86 = """
load scalar: mov (%rax), %rbx | add (%rax), %rbx | cmpl $1, (%rax) | pop %rbx | movsd (%rax), %xmm0
load 128-bit: movupd (%rax), %xmm0 | vgatherdpd %xmm1, (%rax,%xmm2,8), %xmm0 | vmovddup (%rax), %xmm0
load 512-bit: vbroadcastsd (%rax), %zmm0 | vmovupd (%rax), %zmm0{%k1}{z}
store scalar: mov %rbx, (%rax) | push %rbx | incl (%rax) | lock xadd %eax, (%rbx) | rep stosb
store 256-bit: vmovntpd %ymm0, (%rax)
fma scalar: vfmadd231sd %xmm0, %xmm1, %xmm2 | vfnmsub132ss (%rax), %xmm1, %xmm2
fma 256-bit: vfmadd231pd (%rax), %ymm1, %ymm2 | vfmaddpd %ymm0, %ymm1, %ymm2, %ymm3
fma 512-bit: vfmadd231pd (%rax){1to8}, %zmm1, %zmm2 | vfmadd231ph %zmm0, %zmm1, %zmm2
fp scalar: addsd (%rax), %xmm0 | vmulsd %xmm0, %xmm1, %xmm2 | cvtsi2sd %rax, %xmm0 | fmulp | ucomisd %xmm0, %xmm1
fp scalar: vaddsd %xmm5, %xmm0, %xmm16 | vsqrtss %xmm16, %xmm0, %xmm1 | vmulsh %xmm0, %xmm1, %xmm2
fp scalar: vcvtsi2sd %rcx, %xmm16, %xmm0 | roundsd $1, %xmm0, %xmm1
fma scalar: vfmadd231sd %xmm16, %xmm1, %xmm2
alu 128-bit: punpcklqdq %xmm0, %xmm1 | vpaddd %xmm16, %xmm1, %xmm2
fp 128-bit: vaddpd %xmm16, %xmm1, %xmm2 | unpcklpd %xmm0, %xmm1
fp 128-bit: mulpd %xmm0, %xmm1 | vaddpd (%rax){1to2}, %xmm1, %xmm2
fp 512-bit: vaddps %zmm0, %zmm1, %zmm2 | vfmulcph %zmm0, %zmm1, %zmm2
alu scalar: lea 8(%rax), %rbx | cmp %rax, %rbx | cmove %rax, %rbx | sete %al | div %rbx | kmovw %eax, %k1
alu 512-bit: vpaddd %zmm0, %zmm1, %zmm2 | vpmaddwd %zmm0, %zmm1, %zmm2
control scalar: jne 1f | 1: jmp *(%rax) | call strlen@PLT | call *%rax | ret
other scalar: prefetcht0 (%rax) | nopl (%rax) | endbr64 | syscall | pause | mfence | vzeroupper
"""


@pytest.mark.parametrize("architecture, table", [("aarch64", AARCH64), ("x86-64", X86)], ids=["aarch64", "x86-64"])
def test_classes_and_widths(architecture, table):
    cases = [(line.strip(), *kind.split()) for kind, lines in (row.split(": ", 1) for row in table.strip().splitlines())
             for line in lines.split("|")]
    code, addresses = assemble([line for line, _, _ in cases], architecture)
    Recording(code).hit(addresses[0]).save()
    rows = annotate()["tables"]["instructions"]
    assert [int(row["address"], 16) for row in rows] == addresses
    assert [(line, row["class"], row["width"]) for (line, _, _), row in zip(cases, rows)] == cases
    assert [row["text"].split()[-1] for row in rows if "<" in row["text"]] == ["<strlen@plt>"]


def x86_class(text):
    mnemonic, _, operands = text.split("#")[0].strip().partition(" ")
    if re.fullmatch(r"prefetch\w*|nop\w*|data16|cs|vzeroupper|endbr64", mnemonic) or text == "xchg %ax,%ax":
        return "other"
    if re.fullmatch(r"j\w+|call|ret", mnemonic):
        return "control"
    if re.fullmatch(r"vfn?m(add|sub)\d+[ps]d", mnemonic):
        return "fma"
    if re.fullmatch(r"v?(add|mul|hadd)[ps]d", mnemonic):
        return "fp"
    writes = re.search(r"\)(\{%k\d\})?$", operands) and not re.fullmatch(r"(cmp|test)\w?", mnemonic)
    if mnemonic == "push" or writes:
        return "store"
    if mnemonic in ("pop", "leave") or ("(" in operands or "%fs:" in operands) and mnemonic != "lea":
        return "load"
    return "fp" if re.fullmatch(r"v\w+([ps][sd]|f128|f64x\d|ddup)", mnemonic) else "alu"


def aarch64_class(text):
    mnemonic = text.split()[0]
    for name, pattern in [("load", r"ld\w+"), ("store", r"st\w+"), ("fma", r"fn?m(la|ls|add|sub|ad|sb)"),
                          ("fp", r"f\w+"), ("control", r"b|bl|b\.\w+|cbn?z|tbn?z|ret"), ("other", r"prf\w+|nop|udf")]:
        if re.fullmatch(pattern, mnemonic):
            return name
    return "alu"


@pytest.mark.parametrize("function, width", [("dgemm_kernel_HASWELL", "256-bit"), ("dgemm_kernel_SKYLAKEX", "512-bit"),
                                             ("dgemm_kernel_NEOVERSEN1", "128-bit"), ("dgemm_kernel_ARMV8SVE", "SVE")])
def test_openblas_kernels_agree_with_objdump(function, width):
    """With one sample on each instruction, the mix is the count of objdump's mnemonics."""
    if width in ("256-bit", "512-bit"):
        code, classify = Code("/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblas.so.0"), x86_class
    elif SVE_BLAS.exists():
        code, classify = Code(SVE_BLAS, "aarch64"), aarch64_class
    else:
        pytest.skip("needs scripts/get-peers sve-blas")
    listing = code.instructions(function)
    recording = Recording(code)
    for address, _ in listing:
        recording.hit(address)
    recording.save()
    tables = annotate(function)["tables"]
    assert [(int(row["address"], 16), row["class"]) for row in tables["instructions"]] == \
        [(address, classify(text)) for address, text in listing]
    assert not any(row["text"].startswith(".") for row in tables["instructions"])
    counts = collections.Counter(classify(text) for _, text in listing)
    (mix,) = tables["mix"]
    assert {name: mix[name] for name in counts} == pytest.approx({name: n / len(listing) for name, n in counts.items()})
    assert mix["width"] == width and counts["fma"] > 100
    assert max(loop["fma"] for loop in tables["loops"] if loop["innermost"]) > 0.5


def loop_of(*body):
    return ["1:", *body, "dec %rcx", "jne 1b", "ret"]


def verdicts(lines, samples, precise=False, event="cycles"):
    code, addresses = assemble(lines)
    recording = Recording(code, event, precise=precise)
    for index, count in samples.items():
        recording.hit(addresses[index], count)
    recording.save()
    found = {name: finding for name, finding in findings(report()).items() if name in MIX_FINDINGS}
    assert set(found) == set(findings(annotate())) & MIX_FINDINGS
    assert all(("skid" in found[name]["evidence"]) != precise for name in set(found) - {"not_vectorised"})
    return set(found)


LOAD, STORE, ALU, FMA = "mov (%rax), %rax", "mov %rax, (%rdi)", "add %rbx, %rdx", "vfmadd231pd %zmm0, %zmm1, %zmm2"
TESTS = ["je 2f", "2: js 3f", "3: " + ALU]


@pytest.mark.parametrize("body, threshold, verdict", [
    ([LOAD, ALU], 0.5, "starved_of_data"), ([FMA, ALU, FMA], 0.5, "compute_saturated"),
    ([TESTS[0], "2: " + ALU, "js 3f", "3:"], 0.2, "branch_heavy"), ([STORE, ALU], 0.1, "store_pressure")])
def test_thresholds(body, threshold, verdict):
    for margin, expected in (0.05, {verdict}), (-0.01, set()):
        count = round(1000 * (threshold + margin))
        assert verdicts(loop_of(*body), {0: count, 1: 1000 - count}, precise=True) == expected


@pytest.mark.parametrize("body, samples, expected", [
    ([ALU, LOAD, FMA, FMA, FMA], {2: 500}, {"starved_of_data"}),  # not the FMA that they landed on
    ([ALU, LOAD, STORE], {2: 500}, {"starved_of_data"}),
    ([ALU, "div %rbx", LOAD], {2: 500}, set()),
    ([ALU, STORE, ALU], {2: 500}, {"store_pressure"}),
    ([ALU, *TESTS], {2: 250, 3: 250}, {"branch_heavy"}),
    ([ALU, "cmp (%rax), %rbx", "je 2f", LOAD, "2: " + LOAD], {3: 10, 0: 490}, set()),
    ([ALU, ALU], {0: 125, 1: 125, 2: 125, 3: 125}, set()),  # a quarter on the closing branch
    ([ALU, FMA, *[ALU] * 6], {2: 500}, set()),  # a chain that waits for itself
    ([ALU, LOAD, ALU], {2: 20}, set()),  # too few
])
def test_skid_misleads_no_finding(body, samples, expected):
    assert verdicts(loop_of(*body), samples) == expected


def test_only_time_has_a_bottleneck():
    assert verdicts(loop_of(LOAD, ALU), {0: 500}, precise=True, event="page-faults") == set()


@pytest.mark.parametrize("body, expected", [
    (["addsd %xmm1, %xmm0", "movapd %xmm0, %xmm1"], {"not_vectorised"}),
    (["addpd %xmm1, %xmm0", "addsd %xmm1, %xmm2"], set()),
    (["addsd %xmm1, %xmm0", "call *%rax"], set()),
    ([ALU, ALU], set())])
def test_loops_that_are_not_vectorised(body, expected):
    assert verdicts(loop_of(*body), {2: 200}, precise=True) == expected


def test_nested_loops_have_their_own_mix():
    code, at = assemble([ALU, "1: " + STORE, "2: " + LOAD, "jne 2b", "js 3f", "4: jb 1b", "ret", "3: " + FMA, "jmp 4b"])
    Recording(code).hit(at[0], 10).hit(at[1], 20).hit(at[2], 60).hit(at[7], 10).save()
    outer, inner = report("--table", "loops")["tables"]["loops"]
    assert (int(outer["address"], 16), outer["self"], outer["depth"], outer["instructions"]) == (at[1], 90, 1, 7)
    assert [9 * outer[name] for name in ("load", "store", "fma", "vector_512")] == pytest.approx([6, 2, 1, 1])
    assert (int(inner["address"], 16), inner["self"], inner["depth"], inner["load"]) == (at[2], 60, 2, 1)


@pytest.mark.parametrize("body, width", [([FMA, ALU, ALU], "512-bit"), (["vpaddd %ymm0, %ymm1, %ymm1", ALU], "256-bit"),
                                         (["vaddsd %xmm1, %xmm16, %xmm16", ALU], "scalar"),
                                         (["vpxor %ymm0, %ymm0, %ymm0", *[ALU] * 6], "scalar")])
def test_width_is_that_of_the_hot_loop_wherever_its_samples_land(body, width):
    code, at = assemble(loop_of(*body))
    Recording(code).hit(at[1], 100).save()
    result = report("--table", "mix,loops")
    assert [result["tables"][name][0]["width"] for name in ("mix", "loops")] == [width, width]
    assert "skid" in findings(result)


def test_copies_of_a_function_are_pointed_out():
    others = [f'.type {name},%function\n{name}: ret\n.size {name},1' for name in ("f.constprop.0", "f.cold", "f.g")]
    code, at = assemble(["ret", ".section .text.unlikely", *others, ".text"])
    recording = Recording(code).hit(at[0], 10)
    for name, count in ("f.constprop.0", 40), ("f.cold", 20), ("f.g", 30):
        recording.hit(code.instructions(name)[0][0], count)
    recording.save()
    found = findings(annotate("f"))["other_copies"]
    assert "60.0%" in found["message"] and "f.constprop.0" in found["evidence"]
    assert "other_copies" not in findings(annotate("f.g"))


def test_a_finding_names_the_inlined_function_and_a_tool_that_works_here():
    Path("peek.c").write_text("static inline long peek(volatile long *at) { return *at * 77; }\n"
                              "long outer(long *at) { return peek(at) ^ 5; }\n")
    run("gcc", "-O2", "-g", "-shared", "-nostdlib", "-Wl,--build-id", "peek.c", "-o", "peek.so")
    code = Code("peek.so")
    load = next(address for address, text in code.instructions("outer") if "(%rdi)" in text)
    Recording(code, precise=True).hit(load, 100).save()
    for name in ("peek", "outer"):
        assert findings(annotate(name))["starved_of_data"]["message"] == f"{name} is starved of data"
    Path("machine").write_text('# hotlens {"format" : 1}\n# hotlens {"pmu" : 0}\n1000,,page-faults,1000,100.00,,\n')
    assert "record -e cache" in str(findings(report())["starved_of_data"])
    assert "count --cache-sim=yes" in str(findings(report("machine"))["starved_of_data"])
