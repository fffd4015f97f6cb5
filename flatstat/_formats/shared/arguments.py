"""The keys under which tracers record the same argument."""

from flatstat._formats.reading import Reading
from flatstat._model.batches import CORRELATION, Argument
from flatstat._query.survey import KEY_SURVEY

_CORRELATION = ("corr_id", "correlation", "connection_id", "stack_id")
_SYNONYMS = {
    "bytes": ("copy_bytes",),
    "device": ("gpu-id", "agent"),
    "grid_size": ("grid", "grd"),
    "input_shapes": ("Input Dims",),
    "queue": ("queue-id",),
    "stream": ("stream_id", "stream_ID", "Stream Id"),
    "workgroup_size": ("block", "wgr"),
    "collective group": ("Process Group Name",),
    "collective number": ("Seq",),
    "pytorch grid": ("grid",),
    "pytorch block": ("block",),
    "own device": ("device", "gpu-id", "agent", "node_id"),
    "source agent": ("src_agent", "src_agent_id"),
    "target agent": ("dst_agent", "dst_agent_id"),
}


def spellings(argument: Argument) -> tuple[str, ...]:
    if argument == CORRELATION:
        return _CORRELATION
    bare = argument.key.removeprefix("debug.").removeprefix("args.")  # as the Perfetto UI shows it
    return (argument.key, bare, *_SYNONYMS.get(argument.key, ()))


def native_keys(reading: Reading) -> list[tuple[str, tuple[str, ...]]]:
    """The reading's arguments as the native decoders take them."""
    return [("survey", ()) if each == KEY_SURVEY else (each.form, spellings(each)) for each in reading.arguments]


def common_names(key: str) -> list[str]:
    """What flatstat calls a tracer's key. PyTorch's `grid` stays too, since `grid_size` needs a block besides."""
    common = [name for name, keys in _SYNONYMS.items() if key in keys and " " not in name]  # the others are internal
    return [*common, key] if key == "grid" or not common else common
