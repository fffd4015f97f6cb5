"""Names of kernels and functions: demangling, taking C++ signatures apart, and safe display."""

import re
import string
from typing import NamedTuple

import pycxxfilt

from flatstat._native import _core

NO_NAME = "[No name]"
OTHER = "[other]"  # stands for all names past --max-names
STEP = re.compile(r"Profiler?Step#\d+")  # a step of PyTorch's profiler, on any vendor's device, or of Paddle's
STEP_ROWS = ("ProfilerStep", "ProfileStep")  # the names under which they are pooled
Priority = tuple[int, int]

MAX_MANGLED = 8_192  # the demangler recurses, and a much longer name could overflow the stack
MAX_DEMANGLED = 262_144

_REFERENCE = re.compile(r"(?<=S)[0-9A-Z]{1,3}(?=_)")  # to an earlier part of a mangled name
_REFERENCES_A_STEP = 7

_DESCRIPTORS = ("[clone .kd]", " (.kd)", ".kd")
_OPERATOR = r"\boperator\b ?(?:\(\)|\[\]|<=>|->\*?|<<=?|>>=?|[-+*/%^&|~!=<>,]=?[-+&|]?|(?:new|delete)(?:\[\])?)"
# Brackets, and the phrases whose brackets or spaces do not structure a name.
_STRUCTURE = re.compile(rf"\(anonymous namespace\)|(?<=::)<unnamed>|<unnamed>(?=::)|{_OPERATOR}|->|[][<>(){{}}]")
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_GROUP = r"(?:<\0*+>|\(\0*+\)|\[\0*+\]|\{\0*+\})"
# Repeated groups are atomic, as `(?>(?:x)*)`, since early releases of Python 3.11 match `(?:x)*+` wrongly.
_QUALIFIERS = r"(?>(?: ?(?:const\b|volatile\b|noexcept\b|&))*)"
_SCOPE = rf"(?>(?:[\w~$']|{_GROUP}|(?<=_) (?=<))+)"  # the space is that of `operator<< <T>`
_FUNCTION = re.compile(
    rf"(?P<name>(?:::)?(?>(?:{_SCOPE}{_QUALIFIERS}::)*){_SCOPE}){_QUALIFIERS}(?P<note>(?>(?: \[\0*+\])*))"
)
_RESULT_WORD = re.compile(rf"(?>(?:[\w*&]|::|{_GROUP})+) ")
_TYPE_LIKE = re.compile(r"::|[<*&]|\b(?:void|bool|char|short|int|long|unsigned|float|double|auto|\w+_t)\b")

_BRIEF_WIDTH = 60


class Signature(NamedTuple):
    """The parts of `void ns::f<int>(float*) const [file.cpp:12]`."""

    function: str  # ns::f<int>
    arguments: str  # (float*) const
    note: str  # the location, with the space before it
    base: str  # ns::f


def demangle(name: str) -> str:
    """The readable form of a mangled C++ symbol. Any other name, or one past the limits, is returned as it is."""
    if not name.startswith("_Z") or len(name) > MAX_MANGLED:
        return name
    symbol = name.removesuffix(".kd")
    # Each reference can double the result, and expression templates do reach gigabytes. So references are first
    # pointed at a short early part and restored a few at a time, which stops before the result gets large.
    muted = _REFERENCE.sub(lambda match: "0" * len(match[0]), symbol)
    ends = [match.end() for match in _REFERENCE.finditer(symbol)][_REFERENCES_A_STEP::_REFERENCES_A_STEP]
    for end in [*ends, len(symbol)]:
        try:
            readable = pycxxfilt.demangle(symbol[:end] + muted[end:]) or ""
        except ValueError:
            readable = ""
        if len(readable) > MAX_DEMANGLED:
            return name
    if not readable:
        return name
    return readable if symbol == name else f"{readable} [clone .kd]"


def kernel_name(name: str) -> str:
    """The name of a kernel without the marks that differ between ROCm's tools."""
    name = name.strip()
    for mark in _DESCRIPTORS:
        if name.endswith(mark):
            return demangle(name.removesuffix(mark).rstrip())
    return demangle(name)


def base_name(name: str) -> str:
    """A function's name with its namespaces, but no return type, template arguments or call arguments."""
    readable = kernel_name(name)
    parts = signature(readable)
    if parts:
        return parts.base + parts.note
    return name if readable == name.strip() else readable


def brief_name(name: object) -> str:
    """A name for a message. A long one loses its namespaces, and then its end."""
    text = printable(base_name(str(name)))
    if len(text) > _BRIEF_WIDTH:
        text = text.rpartition("::")[2]
    return text if len(text) <= _BRIEF_WIDTH else text[: _BRIEF_WIDTH - 3] + "..."


def pooled_name(name: str) -> str:
    """A numbered step's name without its number. Any other name is returned as it is."""
    return name.rstrip(string.digits).rstrip("#") if STEP.fullmatch(name) else name


def signature(name: str) -> Signature | None:
    """Takes a demangled name apart. Gives None for prose such as `Memcpy HtoD (Pageable -> Device)`."""
    if "(" not in name and "<" not in name:
        return None
    outline = _outline(name)
    found = _find_function(outline)
    if not found:
        return None
    start, end = found.span("name")
    is_template = "<" in found["name"]
    if start and not is_template and not _TYPE_LIKE.search(outline[:start]):
        return None  # `draw frame(3)`: what comes first is no return type
    call = outline.rfind("(", start, end) if outline[end - 1] == ")" else end
    pieces = re.finditer(r"( ?<\0*>|\(\0*\)(?: ?const)?)|[^<( ]+", outline[start:call])
    base = "".join(name[start + piece.start() : start + piece.end()] for piece in pieces if not piece[1])
    if not base or base[0].isdigit():
        return None
    note = found.start("note")
    return Signature(name[start:call], name[call:note], name[note:], base)


def _find_function(outline: str) -> re.Match[str] | None:
    """Skips the few words of a return type, and matches the rest as a function with arguments of either sort."""
    start = 0
    for _ in range(8):
        found = _FUNCTION.fullmatch(outline, start)
        if found and found["name"][-1] in ">)":
            return found
        word = _RESULT_WORD.match(outline, start)
        if not word:
            break
        start = word.end()
    return None


def _outline(name: str) -> str:
    """`name` with NULs for all that is inside brackets and `_` for operators, so that a pattern can match it."""
    pieces: list[str] = []
    waiting: list[str] = []
    done = 0
    for match in _STRUCTURE.finditer(name):
        mark = match[0]
        if not waiting:
            pieces += name[done : match.start()], mark if len(mark) == 1 or mark == "->" else "_" * len(mark)
            done = match.end()
        if mark in _CLOSERS:
            # Inside other brackets, < may be a comparison, and its end does not matter.
            if mark != "<" or not waiting or waiting[-1] == ">":
                waiting.append(_CLOSERS[mark])
        elif waiting and mark == waiting[-1]:
            waiting.pop()
            if not waiting:
                pieces += "\0" * (match.start() - done), mark
                done = match.end()
    # Some tools cut long names, which leaves a bracket open.
    pieces.append("\0" * (len(name) - done) + waiting[0] if waiting else name[done:])
    return "".join(pieces)


# Where there are too many names, the least by `priority` keep their rows, and those past a cutoff become [other].
# It depends on the name alone, so every worker gives up the same names and a row that stays has all its calls.
# Names that are made for each call hold a long counter or address, so the longest number in a name counts first.
priority, names_past, cutoff_for = _core.priority, _core.names_past, _core.cutoff_for


def printable(text: str) -> str:
    """`text` with control, direction and other invisible characters written as escapes such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
