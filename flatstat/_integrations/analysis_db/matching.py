"""Finds the database's kernels that a name from a trace may stand for."""

import bisect
import ctypes
import functools
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from flatstat._integrations.analysis_db.database import Kernel
from flatstat._model.names import MAX_MANGLED, kernel_name, signature

Link = Literal["exact", "short", "ambiguous", "none"]


class Match(NamedTuple):
    link: Link
    kernels: tuple[Kernel, ...] = ()  # one, unless the link is ambiguous or none


class Index:
    """The kernels of one workload, by their full names and by every way in which profilers shorten them."""

    def __init__(self, kernels: Iterable[Kernel]) -> None:
        self._full: dict[str, dict[int, Kernel]] = defaultdict(dict)
        self._short: dict[str, dict[int, Kernel]] = defaultdict(dict)
        for kernel in kernels:
            for name in _readings(kernel.name):
                self._full[_spelling(name)][kernel.key] = kernel
                for form in _short_forms(name):
                    self._short[_spelling(form)][kernel.key] = kernel
        self._ordered = sorted(self._full)

    def find(self, traced: str) -> Match:
        names = _readings(traced)
        for name in names:
            if exact := self._full.get(_spelling(name)):
                return Match("exact" if len(exact) == 1 else "ambiguous", tuple(exact.values()))
        spelling = _spelling(names[-1])
        short = self._starting_with(spelling.rstrip(".…")) if _is_cut(names[-1]) else self._short.get(spelling, {})
        return Match("none" if not short else "short" if len(short) == 1 else "ambiguous", tuple(short.values()))

    def _starting_with(self, start: str) -> dict[int, Kernel]:
        following = itertools.islice(self._ordered, bisect.bisect_left(self._ordered, start), None)
        names = itertools.takewhile(lambda name: bool(start) and name.startswith(start), following)
        return {key: kernel for name in names for key, kernel in self._full[name].items()}


def _is_cut(name: str) -> bool:
    """Whether the name shows that it was cut at some length. Without such a sign, `gemm` is not `gemm_large`."""
    if name.endswith(("...", "…")):
        return True
    return not name.endswith(")") and (name.count("(") > name.count(")") or name.count("<") > name.count(">"))


def _short_forms(name: str) -> list[str]:
    """`ns::f<int>`, `ns::f` and `f` for `void ns::f<int>(int*)`; the last is rocprofv3's --truncate-kernels."""
    parts = signature(name)
    function, base = (parts.function, parts.base) if parts else (name, name)
    return [function, base, base.rpartition("::")[2]]


def _spelling(name: str) -> str:
    """Without spaces, as in `> >`, and without the return type, which is void for every kernel."""
    return "".join(name.removeprefix("void ").split())


def _readings(name: str) -> list[str]:
    """The name as GNU's demangler reads it, which ROCm uses, and as flatstat's does. They differ over lambdas."""
    symbol = name.strip().removesuffix("[clone .kd]").rstrip().removesuffix(".kd")
    mangled = symbol.startswith("_Z") and symbol.isascii() and len(symbol) <= MAX_MANGLED
    return [*(_gnu_demangled(symbol) if mangled and sys.platform == "linux" else []), kernel_name(name)]


def _gnu_demangled(symbol: str) -> list[str]:
    demangle = _cpp_runtime()["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    address = demangle(symbol.encode(), None, None, None)
    if not address:
        return []
    try:
        return [ctypes.string_at(address).decode(errors="replace")]
    finally:
        ctypes.CDLL(None).free(ctypes.c_void_p(address))


@functools.cache
def _cpp_runtime() -> ctypes.CDLL:
    return ctypes.CDLL("libstdc++.so.6")  # which numpy and flatstat's own extension need as well
