"""The packages work wherever they are unpacked, for an ordinary user, with nothing from the checkout."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import HOTLENS, PROGRAMS, ROOT, hotlens, run
from manual import command_names
from unprivileged import AS_USER, user_folder  # noqa: F401

BUILD = Path(HOTLENS).parent
pytestmark = pytest.mark.skipif(not (BUILD / "manual").exists(), reason="only a plain native build is packaged")


@pytest.fixture(scope="module")
def packages():
    with tempfile.TemporaryDirectory(prefix="hotlens-packages-") as folder:
        Path(folder).chmod(0o755)
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=BUILD)
        run("dpkg-deb", "-x", next(Path(folder).glob("*.deb")), f"{folder}/deb")
        Path(folder, "any where").mkdir()
        run("tar", "-xf", next(Path(folder).glob("*.tar.gz")), "--strip-components=1", "-C", f"{folder}/any where")
        yield Path(folder)


@pytest.fixture
def prefix(packages):
    return packages / "deb/usr"


def long_options(command):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", hotlens(command, "--help").stdout, re.M))


@pytest.mark.parametrize("place", ["deb/usr", "any where"])
def test_an_ordinary_user_can_profile_count_and_trace(packages, user_folder, place):  # noqa: F811
    prefix = packages / place
    shutil.copy(PROGRAMS / "install/greet.c", ".")
    flags = run("pkg-config", "--cflags", "--libs", "hotlens",
                env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    run("sh", "-c", f'cc -g greet.c {flags.stdout.strip()} -Wl,-rpath,"$0/lib" -o greet', prefix)
    program = prefix / "bin/hotlens"

    def tables(*arguments):
        return json.loads(run(program, *arguments, "--format", "json", "--", "./greet", **AS_USER).stderr)["tables"]

    assert tables("profile")["functions"][0]["function"] == "main"
    assert tables("count")["functions"][0]["self"] > 3 * 10000000
    assert [(row["zone"], row["count"]) for row in tables("trace")["zones"]] == [("greet", 3)]
    assert run(program, "report", "--format", "html", **AS_USER).stdout.startswith("<!doctype html>")


def test_nothing_installed_names_the_checkout(prefix):
    assert not [path for path in prefix.rglob("*") if path.is_file() and f"{ROOT}/".encode() in path.read_bytes()]


def test_the_deb_names_its_libraries(packages, prefix):
    depends = run("dpkg-deb", "-f", next(packages.glob("*.deb")), "Depends").stdout
    assert "libglib2.0" in depends and "libdw1" in depends
    for name in ("hotlens.h", "hotlens_sunway.h"):
        assert (prefix / "include" / name).read_bytes() == (ROOT / "include" / name).read_bytes()


def test_manual_pages_have_every_option_and_no_error(prefix):
    pages = prefix / "share/man/man1"
    assert len(list(pages.iterdir())) == len(command_names()) + 1
    for command in command_names():
        page = run("groff", "-k", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", pages / f"hotlens-{command}.1")
        assert not page.stderr
        assert long_options(command) <= set(re.findall(r"--[\w-]+", page.stdout))


def bash_completes(prefix, *words):
    script = 'source "$0"; COMP_WORDS=(hotlens "$@"); COMP_CWORD=$#; _hotlens; echo "${COMPREPLY[@]}"'
    return run("bash", "-c", script, prefix / "share/bash-completion/completions/hotlens", *words).stdout.split()


def test_bash_completion(prefix):
    assert bash_completes(prefix, "") == command_names()
    assert bash_completes(prefix, "ann") == bash_completes(prefix, "help", "ann") == ["annotate"]
    for command in ("report", "count"):
        assert long_options(command) <= set(bash_completes(prefix, command, "--"))
    assert bash_completes(prefix, "report", "--format", "j") == ["json"]
    assert bash_completes(prefix, "count", "--cache-sim", "=", "y") == ["yes"]
    assert bash_completes(prefix, "record", "-e", "cycles", ":", "u", "--sampl") == ["--sampler"]
    assert "true" in bash_completes(prefix, "-F", "99", "--", "tru")
    assert bash_completes(prefix, "record", "--", "ls", "--sampl") == []


@pytest.mark.parametrize("typed, completed", [
    ("hotlens ann", "annotate"), ("hotlens report --format mark", "markdown"),
    ("hotlens -F 99 --sampler pt", "ptrace"), ("hotlens count -- sha512s", "sha512sum")])
def test_zsh_completion(prefix, typed, completed):
    Path(".zshrc").write_text(f"fpath=('{prefix}/share/zsh/vendor-completions' $fpath)\n"
                              "autoload compinit; compinit -u -D\n"
                              "hotlens() { print -r -- \"got $* .\" }\n")
    terminal, other_end = pty.openpty()
    with subprocess.Popen(["zsh", "-d", "-i"], stdin=other_end, stdout=other_end, stderr=other_end,
                          env={**os.environ, "ZDOTDIR": os.getcwd(), "TERM": "dumb"}, start_new_session=True) as shell:
        text = ""
        try:
            for awaited, keys in (("[#%] ", f"{typed}\t\n"), (r"got .* \.", "")):
                while not re.search(awaited, text):
                    assert select.select([terminal], [], [], 30)[0], text
                    text += os.read(terminal, 4096).decode(errors="replace")
                os.write(terminal, keys.encode())
        finally:
            shell.kill()
    os.close(terminal)
    os.close(other_end)
    assert f" {completed} ." in text
