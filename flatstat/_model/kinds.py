"""What sort of thing a call is: in flatstat's words its kind, and in its producer's words its category."""

import functools
import re
from typing import Literal, NamedTuple, get_args

# An overlay is what a profiler draws besides the work: a range mirrored onto a GPU, a wait, a derived line, or its own
# overhead. Other rows hold that time already, so it is neither device work nor host time.
# A counter has no calls but samples, which are read only for --kind counter.
Kind = Literal["kernel", "copy", "comm", "api", "range", "host", "overlay", "counter"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DEVICE_KINDS = frozenset({"kernel", "copy", "comm"})
_compiled = functools.cache(re.compile)  # quicker than the cache within `re`


def side_of(kind: str) -> str:
    """Shares of time are worked out within a side: `device` or `host`. `overlay` and `counter` have none."""
    return "device" if kind in DEVICE_KINDS else kind if kind in ("overlay", "counter") else "host"


class Category(NamedTuple):
    """A producer's word for a sort of call, and what it means."""

    text: str
    kind: Kind
    hidden: bool = False  # such calls make no rows, but they enclose or launch others
    sampled: bool = False  # these are stack samples, which make rows only if --category names them
    is_frame: bool = False  # these are Python's frames, which are a launcher only where there is no other
    exceptions: tuple[tuple[str, Kind], ...] = ()  # patterns for the names of calls that are of another kind
    component: str = "trace"  # what was measured; timemory has several components
    unit: str | None = None  # of the values, unless the metric decides it

    def kind_of(self, name: str) -> Kind:
        for pattern, kind in self.exceptions:
            if _compiled(pattern).fullmatch(name):
                return kind
        return self.kind
