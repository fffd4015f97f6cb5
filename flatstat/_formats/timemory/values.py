"""What the numbers of a timemory component mean, and which of them can be trusted."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from flatstat._formats import producers
from flatstat._formats.reading import Reading
from flatstat._formats.shared.totals import PathTotals
from flatstat._formats.timemory.layouts import TREE_KEYS, Json, Node, nodes_of
from flatstat._model.kinds import DEVICE_KINDS, Kind
from flatstat._model.notices import Topic

NEVER_STOPPED = Topic(
    "unfinished_timers", "{n} timemory {row has|rows have} no finished call and {was|were} left out", True
)
NOT_FINITE = Topic("not_finite", "{n} timemory {row holds|rows hold} NaN or infinity and {was|were} left out", True)
SAMPLES = Topic("sampled_profile", "in {n} sampled {row|rows}, count and mean describe stack samples, not calls")
RATIO = Topic(
    "not_additive",
    "{n} {row holds|rows hold} a ratio or a level: the mean is that of the calls; the total means nothing",
)
FLAT = Topic("flat_profile", "{n} timemory {row has|rows have} no call tree (FLAT_PROFILE), so self time is unknown")
MERGED_RANKS = Topic("merged_ranks", "timemory merged several ranks in {n} {profile|profiles}; they count as one rank")
MERGED_THREADS = Topic(
    "merged_threads", "the self time of {n} {row|rows} is unknown, as timemory merged the threads of the callees"
)

_SECOND = 10**9
_NANOSECONDS = {
    **dict.fromkeys(("nsec", "ns"), 1),
    **dict.fromkeys(("usec", "us"), 10**3),
    **dict.fromkeys(("msec", "ms"), 10**6),
    "csec": 10**7,
    "dsec": 10**8,
    **dict.fromkeys(("sec", "s"), _SECOND),
    "min": 60 * _SECOND,
    "hr": 3600 * _SECOND,
}
# Besides clocks, the components in which a caller's value includes its callees'.
_INCLUSIVE = re.compile(r"papi\w*|(read|written)_(char|bytes)|peak_rss|num_\w+|\w+_context_switch", re.IGNORECASE)
_LEVELS = re.compile(r"current_peak_rss|sampling_gpu_\w+", re.IGNORECASE)


class Quantity(NamedTuple):
    """One of the values that a component measures."""

    component: str
    unit: str
    position: int | None  # among the component's values, if there are several
    scale: int | None  # nanoseconds in the file's unit, for a time
    sampled: bool
    additive: bool
    inclusive: bool

    def pick(self, value: Any) -> float:
        """This quantity out of one of the file's numbers, pairs or arrays."""
        if self.position is not None:
            value = _several(value)[self.position]
        return float(value) * (self.scale or 1)

    def tidy(self, value: float) -> float:
        """Clocks tick in whole nanoseconds, which the file's decimals only approach."""
        return float(round(value)) if self.scale else value


def call_paths(document: Json, reading: Reading) -> Iterator[PathTotals]:
    """The totals of every path, for each quantity of each component in the file."""
    components = next(iter(document.values()))
    if ranks := components.get("ranks"):  # timemory 3.0 and 3.1 describe their one component in every rank
        described = {key: value for key, value in ranks[0].items() if key != "graph"}
        components = {described["type"]: described | components}
    for key, component in components.items():
        if not isinstance(component, dict) or component.keys().isdisjoint(("ranks", *TREE_KEYS)):
            continue
        nodes = nodes_of(component)
        if not nodes:
            continue
        threaded = (component.get("thread_count") or component.get("concurrency") or 1) > 1
        reading.note(MERGED_RANKS, component.get("process_count", 1) > 1 and nodes[0].rank is None)
        for quantity in _quantities(str(key), component, nodes[0]):
            yield from _path_totals(nodes, quantity, threaded, reading)


def _quantities(key: str, component: Json, example: Node) -> list[Quantity]:
    name = key.lower() if key.lower() == component.get("properties", {}).get("id") else key
    values = example.entry["repr_data"]
    if not isinstance(values, list | dict):
        return [_quantity(name, name, component, None)]
    labels = [_text(component, "type", index) for index in range(len(_several(values)))]
    if len(set(labels)) < len(labels):
        labels = [str(index) for index in range(len(labels))]
    return [
        _quantity(name, label if label == name else f"{name}/{label}", component, index)
        for index, label in enumerate(labels)
    ]


def _quantity(name: str, label: str, component: Json, index: int | None) -> Quantity:
    unit = _text(component, "unit_repr", index or 0)
    scale = _NANOSECONDS.get(unit.lower())
    percentage = not unit and "percent" in _text(component, "description", index or 0).lower()
    additive = not (percentage or "%" in unit or "/" in unit or _LEVELS.fullmatch(name))
    inclusive = additive and bool(scale or _INCLUSIVE.fullmatch(name))
    return Quantity(label, "ns" if scale else unit, index, scale, name.startswith("sampling_"), additive, inclusive)


def _several(value: Any) -> list[Any]:
    return [item for key, item in value.items() if key != "cereal_class_version"] if isinstance(value, dict) else value


def _text(component: Json, key: str, index: int) -> str:
    value = component.get(key, "")
    texts = _several(value) if isinstance(value, list | dict) else [value] * (index + 1)
    return str(texts[index]).strip() if index < len(texts) else ""


def _path_totals(nodes: list[Node], quantity: Quantity, threaded: bool, reading: Reading) -> Iterator[PathTotals]:
    """`threaded` says that the process had several threads, whether or not the rows name them."""
    for node in nodes:
        if not node.entry["laps"]:
            # A row of zeros only holds the place of a region that another thread had open.
            reading.note(NEVER_STOPPED, quantity.pick(node.entry["repr_data"]) != 0)
            continue
        calls = _calls(node)
        total = _total(node, calls, quantity)
        if total is not None and not math.isfinite(total):
            reading.note(NOT_FINITE)
            continue
        reading.note(SAMPLES, quantity.sampled)
        reading.note(RATIO, not quantity.additive and not quantity.sampled)
        total = None if total is None else quantity.tidy(total)
        own = _self(node, total, quantity, threaded, reading) if quantity.inclusive and total is not None else None
        low, high, std = _extremes_and_std(node, calls, total, quantity)
        yield PathTotals(
            *(node.path, quantity.component, quantity.unit, calls, total, own, low, high, std),
            kind=_kind(node, quantity.component),
            rank=node.rank,
            process=node.process,
            thread=",".join(node.threads),
            per_call=low is not None,
        )


def _calls(node: Node) -> int | None:
    """A node merged from several threads has the laps of one; a line tracer's `stats` count one lump."""
    counted = int(node.stats.get("count", 0))
    return None if len(node.threads) > 1 and not counted else max(int(node.entry["laps"]), counted)


def _total(node: Node, calls: int | None, quantity: Quantity) -> float | None:
    """The sum over calls. For a ratio, `repr_data` is the overall ratio instead."""
    if not quantity.additive and node.stats.get("count", 0) == calls:
        return quantity.pick(node.stats["sum"])
    known = quantity.additive or quantity.sampled or calls == 1
    return quantity.pick(node.entry["repr_data"]) if known else None


def _extremes_and_std(
    node: Node, calls: int | None, total: float | None, quantity: Quantity
) -> tuple[float | None, float | None, float | None]:
    """The least and the greatest call, and the standard deviation."""
    stats = node.stats
    if quantity.sampled or calls is None or total is None:
        return None, None, None
    if calls == 1:
        return total, total, 0.0
    if stats.get("count") != calls:
        return None, None, None
    std = quantity.pick(stats["stddev"]) if "stddev" in stats else math.nan
    if not math.isfinite(std):
        squares = quantity.pick(stats["sqr"]) * (quantity.scale or 1) - total * total / calls
        std = math.sqrt(max(squares, 0.0) / (calls - 1))
    low, high = quantity.pick(stats["min"]), quantity.pick(stats["max"])
    if not math.isfinite(low + high + std):
        return None, None, None
    if quantity.position is not None:  # timemory orders pairs and arrays as wholes, which makes min and max wrong
        return None, None, std
    return quantity.tidy(low), quantity.tidy(high), std


def _self(node: Node, total: float, quantity: Quantity, threaded: bool, reading: Reading) -> float | None:
    """The total less the callees on the same threads. The file's exclusive values subtract other threads' too."""
    if node.flat:
        reading.note(FLAT)
        return None
    mine, covered, doubtful = set(node.threads), 0.0, False
    for child in node.children:
        value = quantity.pick(child.entry["repr_data"])
        elsewhere = (mine and mine.isdisjoint(child.threads)) or _kind(child, "") in DEVICE_KINDS
        if child.entry["laps"] and math.isfinite(value) and not elsewhere:
            covered += quantity.tidy(value)
            doubtful |= not mine.issuperset(child.threads) if mine else threaded
    reading.note(MERGED_THREADS, doubtful)
    return None if doubtful else max(total - covered, 0.0)


def _kind(node: Node, component: str) -> Kind:
    """timemory has no categories, but omnitrace stores GPU work and HIP calls under names that tell."""
    name = node.path[-1]
    if re.fullmatch(r"(__)?hip[A-Z]\w+|hsa_\w+", name):
        return "api"
    kind = producers.category_of((producers.ROCM,), "device_hip").kind_of(name)
    is_named_so = kind != "kernel" and not node.children  # a region of the same name would have calls inside it
    return kind if is_named_so or component == "roctracer" or name.endswith((".kd", "[clone .kd]")) else "host"
