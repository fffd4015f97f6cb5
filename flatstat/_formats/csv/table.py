"""The header and the rows of a CSV file, as its producer wrote it or as a spreadsheet saved it again."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import IO, NamedTuple, TextIO

from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Topic

DAMAGED = Topic("damaged_rows", "{n} CSV {row is|rows are} damaged or cut short and {was|were} left out", True)

MAX_LINE = 1 << 24  # characters
_TITLE_LINES = 50  # how far down the header may stand
_SEPARATORS = ",;\t|"
_CHUNK_ROWS = 1 << 14
_CLOCK_DIGITS = 10  # nanoseconds since boot have at least so many, and gain one only very seldom

Columns = dict[str, Sequence[str]]  # a chunk of rows, by column


class LongLineError(FlatstatError):
    """A line is past the limit. The message follows the file's name."""


class Header(NamedTuple):
    columns: list[str]  # each as `column_key` gives it
    separator: str
    whole: bool  # False where the text ended within the header
    line: int


def column_key(text: str) -> str:
    """One spelling for `Kernel_Name`, `KERNEL NAME` and `kernel-name`, and for brackets of full width."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().lower())


def text_of(stream: IO[bytes]) -> TextIO:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="backslashreplace", newline="")


def find_header(text: TextIO, is_header: Callable[[set[str]], bool]) -> Header | None:
    """Reads up to the first line whose cells `is_header` accepts, under any of the usual separators."""
    for number, line in enumerate(islice(_lines(text, []), _TITLE_LINES), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            if separator in line:
                columns = [column_key(cell.replace('"', "")) for cell in line.split(separator)]
                if is_header(set(columns)):
                    return Header(columns, separator, line.endswith(("\n", "\r")), number)
    return None


def chunks(
    text: TextIO,
    header: Header,
    wanted: Sequence[str],
    file: str,
    damaged: Callable[[int], None],
    on_cut: Callable[[], None] = lambda: None,
) -> Iterator[Columns]:
    """Two or more `wanted` columns of the rows after the header. Empty rows and repeated headers are passed over."""
    for column in wanted:
        if header.columns.count(column) > 1:
            raise FlatstatError(f"{file}: several columns are named {column}; remove all but one")
    pick = itemgetter(*(header.columns.index(column) for column in wanted))
    rows = map(pick, _rows(text, header, wanted, file, damaged, on_cut))
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        yield dict(zip(wanted, zip(*chunk, strict=True), strict=True))


def _rows(
    text: TextIO,
    header: Header,
    wanted: Sequence[str],
    file: str,
    damaged: Callable[[int], None],
    on_cut: Callable[[], None],
) -> Iterator[list[str]]:
    """The csv module, unlike pandas, shows a row with too many or too few cells, whose columns would be wrong."""
    named = [index for index, column in enumerate(header.columns) if column]
    width, last = len(header.columns), named[-1]
    unended: list[str] = []
    above = [""] * width
    reader = csv.reader(
        _without_zeroed(_lines(text, unended), damaged), delimiter=header.separator, skipinitialspace=True
    )
    try:
        for row in reader:
            if len(row) == width and row[last][:1].isdigit() and not unended:  # as nearly every row is
                yield (above := row)
            elif any(cell.strip() for cell in row):
                if len(row) <= last or any(cell.strip() for cell in row[width:]):
                    damaged(1)
                elif column_key(row[last]) == header.columns[last]:
                    continue
                elif not unended or len(row) > last + 1 or _ends_in_closing_quote(unended[0]):
                    yield (above := row)
                else:
                    # The file ends in this cell. An editor has dropped the line break, or the rest is missing.
                    cell = row[last].strip()
                    is_shorter = len(cell) < len(above[last].strip())
                    if header.columns[last] in wanted and (is_shorter or not _is_timestamp(cell)):
                        damaged(1)
                        continue
                    if is_shorter or unended[0].count('"') % 2:
                        on_cut()
                    yield row
    except csv.Error as error:
        line = header.line + reader.line_num
        raise FlatstatError(f"{file}: line {line}: {error}; is a closing quote missing?") from error
    except LongLineError as error:
        raise FlatstatError(f"{file}: line {header.line + reader.line_num + 1}: {error}") from error


def _without_zeroed(lines: Iterator[str], damaged: Callable[[int], None]) -> Iterator[str]:
    """A crash leaves blocks of NUL bytes, which join the start of one row to the end of a later one."""
    for line in lines:
        if "\0" in line:
            damaged(1)
            line = "\n"
        yield line


def _ends_in_closing_quote(line: str) -> bool:
    return line.endswith('"') and line.count('"') % 2 == 0


def _is_timestamp(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) >= _CLOCK_DIGITS and not any(map(str.isalpha, cell))


def _lines(text: TextIO, unended: list[str]) -> Iterator[str]:
    """A last line that has no line break is also put in `unended`."""
    while line := text.readline(MAX_LINE + 2):
        if len(line) > MAX_LINE and len(line.rstrip("\r\n")) > MAX_LINE:
            raise LongLineError(f"a line has more than {MAX_LINE:,} characters, which is the limit")
        if line[-1] not in "\r\n":
            unended.append(line)
        yield line
