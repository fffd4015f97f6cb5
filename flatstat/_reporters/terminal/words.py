"""Cuts a plain name between its words, and says whether what is left still identifies it."""

import bisect
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from flatstat._reporters.terminal import screen
from flatstat._reporters.terminal.screen import ELLIPSIS, length

# A library's prefix is a word, and so are both halves of `tilesize32x8` and of `nchwToNhwcKernel`.
_WORD = re.compile(
    r"(?:cuda|hip|aclnn|nccl)(?=[A-Z])|DevKernel|[a-z]{4,}(?=\d+x)|[^\W_]+?(?=Kernel(?:Impl)?(?![^\W_]))"
    r"|(?:\d\.\d|[^\W_])+"
)
_SYLLABLE = re.compile(r"[A-Z]?[a-z]{2,}+(?![a-z\d])|[A-Z]{2,}(?=[A-Z][a-z]{2})|[^\W_]+")  # the parts of CamelCase
_FRAME = re.compile(r"(?P<file>[\w.<>-]+)\(\d+\): (?P<function>\S+)")  # of Python
_SHORT_FUNCTION = 10  # a shorter name, such as `forward`, says little without its file

# Words that many names share: libraries, architectures and fillers.
_FILLER = re.compile(
    r"kernel|impl|kernelimpl|devkernel|cuda|hip|aclnn|nccl|cudnn|infer|cutlass|tensorop|xmma|sm\d+"
    r"|maxwell|volta|turing|ampere|hopper|vectorized|unrolled|amd|rocclr",
    re.IGNORECASE,
)
_QUALIFIERS = re.compile(r"(?:autograd::engine::evaluate_function: |nn\.Module: |[a-z][a-z\d_]*::)*")
_REMARK = re.compile(r"(?<=\w) \([^()]*\)$")  # as in `Memcpy HtoD (Pageable -> Device)`
_TILE = re.compile(r"\w*\dx\d\w*")
_ALGORITHM = re.compile(r"gemm|conv|fprop|[dw]grad|fft")
_CLOSING = re.compile(r"[])>]*,?")
_GENERATED_WORDS = 5  # with a tile size and so many words, a name is a list of a generator's parameters
_MOST_GAPS = 2
_LONGEST = 2_000  # characters that are searched for words

Span = tuple[int, int]


class Short(NamedTuple):
    text: str
    is_readable: bool = True  # it has every word that identifies the name


def words(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def abridged(text: str, room: int, clues: Collection[str] = (), *, is_generic: bool = False) -> Short:
    """`text` in `room` columns. `clues` are words that must stay, and of a generic name no others need to."""
    if length(text) <= room:
        return Short(text)
    spans = _spans(text)
    own = [text[start:end] for start, end in spans]
    marked = [spans[own.index(clue)] for clue in clues if clue in own]
    needed = [] if is_generic else _identifying(text, spans)
    kept = {*marked, *needed}
    if (kept or is_generic) and length(_joined(text, kept, spans)) <= room:
        short = _grown(text, spans, kept, room)
        return Short(short, short.count(ELLIPSIS) <= _MOST_GAPS)
    return Short(_remains(text, marked, needed, room), is_readable=False)


def start_of(text: str, room: int) -> str:
    """The start of C++ text, cut after an identifier, or nothing if the first does not fit."""
    ends = (_closed(text, word.end()) for word in re.finditer(r"\w+", text[: 2 * room]))
    end = max((end for end in ends if length(text[:end]) < room), default=0)
    return text[:end] + ELLIPSIS if end else ""


def _spans(text: str) -> list[Span]:
    if frame := _FRAME.fullmatch(text):
        return [frame.span("file"), (frame.end("file") + 1, frame.start("function") - 3), frame.span("function")]
    return [word.span() for word in _WORD.finditer(text[:_LONGEST])]


def _identifying(text: str, spans: Sequence[Span]) -> list[Span]:
    """The words without which a reader would not know the name."""
    if frame := _FRAME.fullmatch(text):
        return [spans[0], spans[2]] if len(frame["function"]) < _SHORT_FUNCTION else [spans[2]]
    qualifiers, remark = _QUALIFIERS.match(text), _REMARK.search(text)
    first, last = qualifiers.end() if qualifiers else 0, remark.start() if remark else len(text)
    inner = [(start, end) for start, end in spans if first <= start < last]
    if not any(char.isalpha() for char in text):  # a shape or a grid
        return inner
    telling = [(start, end) for start, end in inner if _tells(text[start:end], text[:start])] or inner
    tiles = [span for span in inner if _TILE.fullmatch(text, *span)]
    if (text.startswith("nccl") and inner) or (tiles and len(inner) >= _GENERATED_WORDS):
        return [next((span for span in telling if _ALGORITHM.search(text, *span)), telling[0]), *tiles[:1]]
    return [span for span in inner if telling[0] <= span <= telling[-1]]


def _tells(word: str, before: str) -> bool:
    is_repeated = len(word) > 5 and before.endswith("_") and word in before  # as in Ascend's `aclnnAddList_AddList`
    is_architecture = before == "cutlass_" and word.isdigit()
    return not (is_repeated or is_architecture or _FILLER.fullmatch(word))


def _grown(text: str, spans: Sequence[Span], kept: set[Span], room: int) -> str:
    """Spare room goes to the words at the start, and then to those after the last that is kept."""
    for following in spans, [span for span in spans if kept and span > max(kept)]:
        for span in following:
            if span not in kept and length(_joined(text, kept | {span}, spans)) > room:
                break
            kept.add(span)
    return _joined(text, kept, spans)


def _remains(text: str, marked: Sequence[Span], needed: Sequence[Span], room: int) -> str:
    """Where the words that identify it do not fit: the clues, the first of them and the last, as far as they do."""
    spans = [part.span() for word in _spans(text) for part in _SYLLABLE.finditer(text, *word)]
    telling = [span for span in spans if needed and needed[0][0] <= span[0] < needed[-1][1]]
    last = text[slice(*telling[-1])] if telling else ""
    is_list = text.startswith(("[", "(")) and "," in text  # of shapes, say, which is read from its start
    ends = telling[:1] + telling[-1:] * (len(last) > 2 and last.isalpha() and not is_list)
    kept: set[Span] = set()
    for start, end in (*marked, *ends):
        more = kept | {span for span in spans if start <= span[0] < end}
        kept = more if length(_joined(text, more, spans)) <= room else kept
    if kept and length(short := _grown(text, spans, kept, room)) > room // 3:
        return short
    return screen.without_middle(text, room) if any(map(str.isalpha, text)) else screen.cut(text, room)


def _joined(text: str, kept: Iterable[Span], spans: Sequence[Span]) -> str:
    """The kept words, with what lies between neighbours, and an ellipsis for all else."""
    short, position = "", 0
    for start, end in sorted(kept):
        index = bisect.bisect_left(spans, (start, end))
        is_next = position == (spans[index - 1][1] if index else 0)
        short += text[position:end] if is_next else ELLIPSIS + text[start:end]
        position = end
    if ELLIPSIS not in short:
        short, position = text[: _closed(text, position)], _closed(text, position)
    rest = text[position:]
    return short + (rest if len(rest) < 2 else ELLIPSIS)


def _closed(text: str, end: int) -> int:
    """Past the brackets and the comma that follow a word, which show that a number is whole."""
    closing = _CLOSING.match(text, end)
    return closing.end() if closing else end
