"""Reads the README and the pages under docs/: their commands, the code in their prose, their links and headings."""

import functools
import re
import shlex

from harness import ROOT, hotlens

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In these, the last column of a table is commands to run too.
COMMAND_TABLES = ("README.md", "from-perf.md", "from-callgrind.md")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


@functools.cache
def command_names():
    return hotlens("help", "--format", "names").stdout.split()


def prose(page):
    return BLOCK.sub("", page.read_text())


def spans(text):
    return [" ".join(span.split()).replace("\\|", "|") for span in re.findall(r"`([^`]+)`", text)]


def words(command):
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def whole_commands(block):
    """A command goes on past the end of a line that has a backslash or an open quote."""
    command = ""
    for line in block.replace("\\\n", " ").splitlines(keepends=True):
        command += line
        try:
            if words(command):
                yield command.strip()
            command = ""
        except ValueError:
            pass
    assert not command, f"a quote is not closed: {command}"


def commands(page):
    found = []
    for match in re.finditer(BLOCK.pattern + r"|\|([^|\n]*)\|$", page.read_text(), BLOCK.flags):
        if match[1] == "sh":
            found += whole_commands(match[2])
        elif match[3] and page.name in COMMAND_TABLES:
            found += [span for span in spans(match[3]) if "hotlens " in span]
    return found


def transcribed_commands(page):
    """Those that a page shows with the output of one real run."""
    return re.findall(r"^\$ (.*)", page.read_text(), re.M)


def invocations(command):
    """The arguments of each hotlens in a shell command, up to the program that it is to run."""
    found, arguments = [], None
    for word in words(command):
        if word == "--" or re.fullmatch(r"[();<>|&]+", word):
            arguments = None
        elif arguments is not None:
            arguments.append(word)
        elif word == "hotlens":
            found.append(arguments := [])
    return found


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page)))


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}
