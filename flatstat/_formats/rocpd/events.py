"""What the events of a rocpd database mean, in any schema."""

from flatstat._formats import producers
from flatstat._io.sqlite import json_object
from flatstat._model.kinds import Kind

_LIBRARY_APIS = ("ROCDECODE_API", "ROCJPEG_API")


def stack_name(thread: str, category: str) -> str:
    """Sampled frames are a stack of their own, and must not take self time from the thread's calls."""
    return f"{thread} {category}" if category in producers.ROCM.sampled else thread


def region_kind(category: str) -> Kind:
    """A region is on the host, whatever its category is called."""
    is_library = category.upper().removeprefix("ROCM_").startswith(_LIBRARY_APIS)
    kind = "api" if is_library else producers.category_of(producers.ALL, category).kind
    return kind if kind in ("api", "range") else "host"


def message(extdata: str | None) -> str | None:
    """The text of a ROCTx range or mark."""
    text = json_object(extdata, strict=False).get("message")
    return None if text is None else str(text).encode(errors="backslashreplace").decode()
