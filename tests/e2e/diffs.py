"""Runs `hotlens diff`, and writes small Callgrind files for it."""

import json
from pathlib import Path

from harness import hotlens


def diff(*arguments, **options):
    return json.loads(hotlens("diff", "--format", "json", *arguments, **options).stdout)


def rows(document, kind="function", event=None):
    """By name or, for totals and metrics, by event; the first where several share it."""
    chosen = [row for row in document["tables"]["changes"] if row["kind"] == kind and event in (None, row["event"])]
    return {row["event" if kind in ("total", "metric") else "name"]: row for row in reversed(chosen)}


def claims(document, kind="function", event=None):
    return {name: row["verdict"] for name, row in rows(document, kind, event).items() if row["direction"]}


def counts(path, costs, module="/bin/program", header=""):
    """`costs` is by function; each is a number, or a dict by line."""
    text = f"# callgrind format\nversion: 1\ncmd: {module}\n{header}events: Ir\nob={module}\nfl=program.c\n"
    for name, cost in costs.items():
        lines = cost if isinstance(cost, dict) else {1: cost}
        text += f"fn={name}\n" + "".join(f"{line} {count}\n" for line, count in lines.items())
    Path(path).write_text(text)
    return path
