"""Samples lost by an ordinary user, whose ring buffers are small, while the program keeps every CPU busy."""

import os
import pwd
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import workloads
from ..measure import ENVIRONMENT, HOTLENS, meta_of, output_of
from ..table import Row

LIMIT = 0.001


def as_ordinary_user() -> dict[str, Any]:
    """Options for output_of. Root hands the scratch folder to the user `nobody` and runs as that user."""
    options: dict[str, Any] = {"env": {**ENVIRONMENT, "HOME": str(Path.cwd()), "XDG_CACHE_HOME": str(Path.cwd())}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(".", nobody.pw_uid, nobody.pw_gid)
        options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
    return options


def rows() -> Iterator[Row]:
    shutil.copy(HOTLENS, "hotlens")
    shutil.copy(workloads.word_index(), "word_index")
    cpus = len(os.sched_getaffinity(0))
    busy = ["sh", "-c", f"for i in $(seq {cpus}); do ./word_index 5 & done; wait"]
    for hertz in (999, 4000):
        output_of(["./hotlens", "record", "-F", str(hertz), "--", *busy], **as_ordinary_user())
        meta = meta_of("hotlens.data")
        taken = meta["samples"] + meta["lost"]
        yield Row(f"Lost as an ordinary user, {hertz} Hz, {cpus} busy CPUs, {meta['sampler']} sampler",
                  f"{meta['lost']:,} of {taken:,}", target=f"under {LIMIT:.1%}", met=meta["lost"] / taken < LIMIT)
