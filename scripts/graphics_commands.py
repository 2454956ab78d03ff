"""Writes the table of an API's commands, which runtime/calls/command.h describes, as C.

Usage: graphics_commands.py OUTPUT INPUT...   An input is a Khronos registry or, for EGL, one of its headers.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

FLOATING = {"float", "double", "GLfloat", "GLdouble", "GLclampf", "GLclampd"}
VENDOR = "(?:[A-Z]{2,})?"
TEXTURE = r"(?:Tex|Texture|MultiTex)(?:Sub)?Image[123]D"

# A role, the commands that have it, and the parameters that its hook reads, in order. "a|b" takes either, and one
# that a command lacks becomes NO_ARGUMENT. The first match wins.
ROLES: list[tuple[str, str, list[str]]] = [
    ("GET_ADDRESS", "(?:glX|egl)GetProcAddress", ["procName|procname"]),
    ("CREATE_CONTEXT", "glXCreate(?:New)?Context(?:Attribs|WithConfig)?|eglCreateContext", []),
    ("DESTROY_CONTEXT", "(?:glX|egl)DestroyContext", ["ctx"]),
    ("MAKE_CURRENT", "glXMake(?:Context)?Current(?:Read)?|eglMakeCurrent|eglReleaseThread", ["ctx"]),
    ("SWAP", "glXSwapBuffers(?:Msc)?|eglSwapBuffers(?:WithDamage|Region2?)?", []),
    ("PRESENT", "vkQueuePresent", []),
    ("FLUSH", "glFlush|glFinish|glReadn?Pixels|glXWaitGL|eglWaitGL|eglWaitClient", []),
    ("FENCE", "glFenceSync", []),
    ("BUFFER_DATA", "gl(?:Named)?Buffer(?:Data|SubData|Storage)", ["size", "data"]),
    ("MAP_RANGE", "glMap(?:Named)?BufferRange", ["length", "access"]),
    ("MAP_BUFFER", "glMap(?:Named)?Buffer", ["access", "target", "buffer"]),
    ("FLUSH_RANGE", "glFlushMapped(?:Named)?BufferRange(?!APPLE)", ["length"]),
    ("TEXTURE", f"gl{TEXTURE}", ["target", "pixels", "format", "type", "width", "height", "depth"]),
    ("COMPRESSED_TEXTURE", f"glCompressed{TEXTURE}", ["target", "data|bits", "imageSize"]),
    ("USE_QUERY", "gl(?:Begin|Is)(?:Occlusion)?Query(?:Indexed)?|glQueryCounter", ["id"]),
    ("DELETE_QUERIES", "glDelete(?:Occlusion)?Queries", ["n", "ids"]),
    ("GET_BOOLEAN", "glGetBooleanv", ["pname", "data"]),
    ("GET_INTEGER", "glGetIntegerv", ["pname", "data"]),
    ("GET_INTEGER64", "glGetInteger64v", ["pname", "data|params"]),
    ("GET_FLOAT", "glGetFloatv", ["pname", "data"]),
    ("BEGIN", "glBegin", []),
    ("END", "glEnd", []),
    ("NEW_LIST", "glNewList", ["list", "mode"]),
    ("END_LIST", "glEndList", []),
    ("CALL_LIST", "glCallLists?", []),
    ("GPU_WORK", r"gl(?:Multi(?:Mode)?)?Draw(?!Buffer)\w+|gl(?:Blit|Dispatch|Rect)\w+|glGenerate\w*Mipmap"
                 r"|glClear(?:(?:Named)?(?:Buffer|Framebuffer|Tex)\w+)?|glCopy\w*(?:Image|Buffer|Pixels)\w*", []),
]


@dataclass
class Command:
    name: str
    words: list[str]  # the parameters that are integers or pointers
    floats: int


def parse(name: str, declarations: list[str]) -> Command:
    command = Command(name, [], 0)
    for declaration in declarations:
        tokens = re.findall(r"\w+", declaration.split("[")[0])
        if FLOATING.intersection(tokens[:-1]) and not re.search(r"[*\[]", declaration):
            command.floats += 1
        elif tokens != ["void"]:
            command.words.append(tokens[-1])
    return command


def read_registry(path: Path) -> Iterator[Command]:
    found: dict[str, list[str]] = {}
    aliases: dict[str, str] = {}
    for element in ElementTree.parse(path).iterfind("commands/command"):
        if "alias" in element.attrib:
            aliases[element.attrib["name"]] = element.attrib["alias"]
        else:
            declarations = [" ".join(parameter.itertext()) for parameter in element.iterfind("param")]
            found[element.findtext("proto/name", "")] = declarations
    for name in [*found, *aliases]:
        yield parse(name, found[aliases.get(name, name)])


def read_header(path: Path) -> Iterator[Command]:
    for name, parameters in re.findall(r"^EGLAPI .*EGLAPIENTRY (\w+) \((.*)\);", path.read_text(), re.MULTILINE):
        yield parse(name, parameters.split(","))


def read(path: Path) -> Iterator[Command]:
    return read_registry(path) if path.suffix == ".xml" else read_header(path)


def position(command: Command, names: str) -> str:
    return next((str(command.words.index(name)) for name in names.split("|") if name in command.words), "NO_ARGUMENT")


def role(command: Command) -> str:
    for name, pattern, parameters in ROLES:
        if re.fullmatch(f"(?:{pattern}){VENDOR}", command.name):
            # Past the registers, floats would share the stack with words and shift their positions.
            assert not parameters or not command.floats, command.name
            return f"ROLE_{name}, {{{', '.join(position(command, names) for names in parameters) or 0}}}"
    return "ROLE_NONE, {0}"


def table(commands: list[Command]) -> Iterator[str]:
    yield '#include "calls/command.h"'
    yield "const char command_names[] ="
    yield from (f'"{command.name}\\0"' for command in commands)
    yield ";\nconst struct command commands[] = {"
    offset = 0
    for command in commands:
        yield f"{{{offset}, {len(command.words)}, {command.floats}, {role(command)}}},"
        offset += len(command.name) + 1
    yield f"}};\nconst unsigned command_count = {len(commands)};"
    yield f"struct command_state command_states[{len(commands)}];\n"


def main(output: Path, *inputs: Path) -> None:
    commands = {command.name: command for path in inputs for command in read(path)}
    output.write_text("\n".join(table([commands[name] for name in sorted(commands)])))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
