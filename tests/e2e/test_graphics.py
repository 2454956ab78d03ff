"""trace --gl and --vulkan, on Mesa's software drivers and on a libGL that only answers."""

import math
import os
import platform
import random
import subprocess
import sys

import pytest
from guest import HOTLENS_ARM64, Guest
from harness import ROOT, build, findings, hotlens, report, run, table
from zoned import SHARED, counts, paths, trace, zones

EGL = ("-lEGL", "-lGL")
FIVE_FRAMES = {"glClear": 10, "glFinish": 5, "eglSwapBuffers": 5, "glGetError": 1, "eglMakeCurrent": 1}
LOOK_UPS = {"glGetPathLengthNV": 1, "glDrawTextureNV": 1, "glBlitFramebuffer": 1, "glXGetProcAddress": 2,
            "glIsList": 4 + 2 * 20}
FAKE = ("graphics/fake_gl.c", "-shared", "-fPIC", "-Wl,-Bsymbolic")
SDL = """
import ctypes
sdl = ctypes.CDLL("libSDL2-2.0.so.0")
sdl.SDL_CreateWindow.restype = sdl.SDL_GL_GetProcAddress.restype = ctypes.c_void_p
window = ctypes.c_void_p(sdl.SDL_CreateWindow(b"", 0, 0, 64, 64, 2))
assert sdl.SDL_GL_CreateContext(window)
for _ in range(3):
    ctypes.CFUNCTYPE(None, ctypes.c_uint)(sdl.SDL_GL_GetProcAddress(b"glClear"))(0x4000)
    sdl.SDL_GL_SwapWindow(window)
"""
DISJOINT = """
import ctypes
gl = ctypes.CDLL("./libEGL.so.7")
def disjoint():
    gl.glGetIntegerv(0x8FBB, ctypes.byref(flag := ctypes.c_int()))
    return flag.value
gl.eglMakeCurrent(0, 0, 0, 1)
gl.glClear(), gl.glEnable(), gl.glFlush()
assert [disjoint(), disjoint()] == [1, 0]
gl.glClear(), gl.glEnable()
assert [disjoint(), disjoint()] == [1, 0]
gl.glFlush(), gl.glClear(), gl.glFlush()
"""
ONE_BATCH = """
import ctypes
gl = ctypes.CDLL("./libEGL.so.7")
gl.eglMakeCurrent(0, 0, 0, 1), gl.glClear(), gl.glFlush()
"""
FENCES = """
import ctypes
gl = ctypes.CDLL("./libEGL.so.7")
questions = ctypes.c_int.in_dll(gl, "questions")
gl.eglMakeCurrent(0, 0, 0, 1)
before = questions.value
for fences in range(1, 257):
    assert questions.value == before
    gl.glClear(), gl.glFenceSync()
"""
# Format, type and the bytes of a pixel, from the specification's tables.
PIXELS = [(0x1903, 0x1401, 1), (0x8227, 0x140B, 4), (0x1907, 0x1403, 6), (0x80E1, 0x1406, 16), (0x1907, 0x8032, 1),
          (0x1908, 0x8033, 2), (0x1908, 0x8368, 4), (0x1907, 0x8C3B, 4), (0x190A, 0x1402, 4), (0x80E0, 0x1405, 12)]


@pytest.fixture(autouse=True)
def software_drivers(monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("EGL_PLATFORM", "surfaceless")
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("VK_ICD_FILENAMES", f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")


@pytest.fixture(scope="module")
def x_server():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "320x240x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.fixture
def windows(x_server, software_drivers, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)
    monkeypatch.delenv("EGL_PLATFORM")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return build("graphics/gl_cases.c", *EGL, output=tmp_path_factory.mktemp("gl") / "cases")


def calls():
    return {row["zone"]: row["count"] for row in table("zones") if row["kind"] == "thread"}


def gpu_zones():
    return {row["zone"]: row["count"] for row in table("zones") if row["kind"] == "gpu"}


def frame_marks():
    """A frame lies between two."""
    return report()["meta"]["frames"] + 1


def test_linked_calls_and_frames_are_counted(cases):
    trace(cases, options=["--gl"])
    assert calls().items() >= FIVE_FRAMES.items() and frame_marks() == 5
    assert not gpu_zones(), "llvmpipe's timer is not used unless asked for"


@pytest.mark.parametrize("api", ["gl", "es"])
def test_the_gpu_is_timed_by_batch_or_by_call(cases, api):
    trace(cases, api, options=["--gl", "--gpu-time=batches"])
    assert calls().items() >= FIVE_FRAMES.items() and gpu_zones() == {"GL commands": 5}
    assert not [name for name in calls() if "Quer" in name]
    trace(cases, api, options=["--gl", "--gpu-time=calls"])
    assert gpu_zones() == {"glClear": 10}


def test_calls_through_libepoxy():
    trace(build("graphics/gl_cases.c", "-DEPOXY", "-lepoxy"), options=["--gl"])
    assert calls().items() >= FIVE_FRAMES.items()


def test_calls_through_sdl(windows):
    trace(sys.executable, "-c", SDL, options=["--gl"])
    assert calls()["glClear"] == calls()["glXSwapBuffers"] == frame_marks() == 3


def test_threads_contexts_and_children(cases):
    trace(cases, "family", options=["--gl", "--gpu-time=batches"])
    assert calls()["glClear"] == 4 * 10 and gpu_zones() == {"GL commands": 4 * 5}


def test_uploaded_bytes(cases):
    trace(cases, "uploads", options=["--gl"])
    assert {row["value"]: row["total"] for row in table("zone_values")} == {
        "GL buffer bytes": 1_111_111, "GL texture bytes": 5 * 7 * 2 + 128 + 2 * 3 * 4 * 8 + 3 * 3 * 3}


def test_random_textures(cases):
    generator = random.Random(7)
    uploads = [(*generator.choice(PIXELS), *(generator.randint(1, 9) for _ in range(3)), 2**generator.randint(0, 3))
               for _ in range(200)]
    trace(cases, "textures", options=["--gl"], input="".join(" ".join(map(str, row)) + "\n" for row in uploads))
    assert table("zone_values")[0]["total"] == sum(math.prod(row[2:6]) for row in uploads)


def test_the_disjoint_flag_reaches_both_the_program_and_the_timer():
    build("graphics/fake_egl.c", *FAKE[1:], "-Wl,-soname,libEGL.so.7", output="libEGL.so.7")
    trace(sys.executable, "-c", DISJOINT, options=["--gl"])
    assert gpu_zones() == {"GL commands": 1} and report()["meta"]["dropped_events"] == 2
    assert "--buffer-size" not in hotlens("report").stdout, "which would not help"


def test_fences_do_not_become_flushes():
    """To say whether a query is ready, a driver sends the commands before it to the GPU."""
    build("graphics/fake_egl.c", *FAKE[1:], "-Wl,-soname,libEGL.so.7", output="libEGL.so.7")
    trace(sys.executable, "-c", FENCES, options=["--gl"])
    assert gpu_zones() == {"GL commands": 256}


@pytest.mark.parametrize("gpu_time", ["off", "batches", "calls"])
def test_errors_lists_and_queries_are_undisturbed(cases, gpu_time):
    trace(cases, "undisturbed", options=["--gl", f"--gpu-time={gpu_time}"])
    assert calls()["glBeginQuery"] == 9


@pytest.mark.parametrize("oddity, frames", [
    ("split primitive", 2), ("refused list", 2), ("listed query", 3), ("pending EGL error", 2)])
def test_odd_programs_see_no_change_and_stay_timed(cases, oddity, frames):
    trace(cases, "after", oddity, options=["--gl", "--gpu-time=calls"])
    assert gpu_zones()["glClear"] == 2 * frames


@pytest.mark.parametrize("extensions, expected", [
    ("GL_ARB_timer_query", {}), ("GL_ARB_sync GL_ARB_timer_query", {"GL commands": 1})])
def test_an_address_is_no_proof_that_the_clock_can_be_read(monkeypatch, extensions, expected):
    monkeypatch.setenv("OLD_GL_EXTENSIONS", extensions)
    build("graphics/fake_egl.c", *FAKE[1:], "-Wl,-soname,libEGL.so.7", output="libEGL.so.7")
    trace(sys.executable, "-c", ONE_BATCH, options=["--gl"])
    assert gpu_zones() == expected


@pytest.mark.parametrize("program_flags, library_flags", [
    ((), ()), (("-fno-plt", "-Wl,-z,now,-z,relro"), ("-nostartfiles", "-Wl,--hash-style=sysv")),
    (("-no-pie", "-fno-pie"), ())])
def test_arguments_and_look_ups_are_as_without_tracing(program_flags, library_flags):
    first = build(*FAKE, *library_flags, "-Wl,-soname,libGL.so.7", output="libGL.so.7")
    second = build(*FAKE, *library_flags, "-Wl,-soname,libGLESv2.so.7", "-DIDENTITY=2", output="second.so")
    program = build("graphics/look_ups.c", *program_flags, first, f"-Wl,-rpath,{first.parent}")
    run(program, second)
    trace(program, second, options=["--gl"])
    assert counts() == LOOK_UPS


@pytest.mark.guest
def test_arguments_and_look_ups_on_arm64(tmp_path):
    guest = Guest(tmp_path)
    guest.add(HOTLENS_ARM64.parent / "libhotlens-gl.so", "usr/lib/hotlens/libhotlens-gl.so")
    first = guest.build(*FAKE, "-Wl,-soname,libGL.so.7", output="libGL.so.7")
    guest.build(*FAKE, "-Wl,-soname,libGLESv2.so.7", "-DIDENTITY=2", output="second.so")
    guest.build("graphics/look_ups.c", first, "-Wl,-rpath,/usr/bin")
    guest.run("hotlens trace -q --gl -- look_ups /usr/bin/second.so")
    assert counts(guest.files / "hotlens.data") == LOOK_UPS


def test_programs_without_graphics_are_unharmed():
    result = hotlens("trace", "-q", "--gl", "--vulkan", "--", "sh", "-c", "echo a | tr a b; exit 3", status=3)
    assert (result.stdout, result.stderr) == ("b\n", "")


def test_gpu_zones_of_the_header():
    trace(build("graphics/gpu_zones.c", *SHARED, *EGL))
    assert gpu_zones() == {"outer": 5, "inner": 5}
    assert 0 < zones()["inner"]["total_ns"] < zones()["outer"]["total_ns"] < report()["meta"]["duration_ns"]
    program = build("graphics/gpu_zones.c", "-DHOTLENS_DISABLE", *EGL)
    assert "glQueryCounter" not in run("strings", "-d", program).stdout
    run("g++", "-fsyntax-only", "-Wall", "-Wextra", "-Wold-style-cast", "-Werror", f"-I{ROOT}/include", "-xc++", "-",
        input='#include <hotlens_gl.h>\nvoid draw(hl_gl *gpu) { HL_GL_ZONE(gpu, "draw"); }')


def test_vulkan_calls_and_frames(windows):
    trace(build("graphics/vulkan_frames.c", "-lvulkan", "-lX11"), options=["--vulkan"])
    assert calls().items() >= {"vkCreateInstance": 2, "vkCreateDevice": 2, "vkAcquireNextImageKHR": 6,
                               "vkWaitForFences": 6, "vkQueuePresentKHR": 6, "vkDestroyInstance": 2}.items()
    assert frame_marks() == 6


@pytest.mark.parametrize("program, swap", [("glmark2", "glXSwapBuffers"), ("glmark2-es2", "eglSwapBuffers")])
def test_glmark2(windows, program, swap):
    hotlens("trace", "--gl", "--", program, "-s", "64x64", "-b", "build:nframes=10")
    assert calls()[swap] == calls()["glDrawArrays"] == frame_marks() == 10


def test_zink_shows_both_apis_and_each_frame_once(windows, monkeypatch):
    monkeypatch.setenv("MESA_LOADER_DRIVER_OVERRIDE", "zink")
    hotlens("trace", "--gl", "--", "glmark2", "-s", "64x64", "-b", "build:nframes=3")
    assert not gpu_zones(), "lavapipe may stall when it is asked about a query"
    hotlens("trace", "--gl", "--gpu-time=batches", "--vulkan", "--", "glmark2", "-s", "64x64", "-b", "build:nframes=10")
    assert calls()["glXSwapBuffers"] == calls()["vkQueuePresentKHR"] == frame_marks() == 10
    assert gpu_zones()["GL commands"] >= 5
    assert any(path.startswith("gl") and ";vk" in path for path in paths())


def test_gpu_load_becomes_gauges(tmp_path):
    device = tmp_path / "root/sys/bus/pci/drivers/amdgpu/0000:03:00.0"
    device.mkdir(parents=True)
    environment = {**os.environ, "HOTLENS_SYSROOT": str(tmp_path / "root")}
    trace("true", options=["--gpu-load"], env=environment)
    assert "no_gpu_load" in findings(report())
    (device / "gpu_busy_percent").write_text("42\n")
    trace("sleep", "0.3", options=["--gpu-load"], env=environment)
    assert [(row["gauge"], row["min"], row["max"]) for row in table("gauges")] == [
        ("GPU 0000:03:00.0 device busy", 42, 42)]
