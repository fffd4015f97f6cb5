"""The output formats: which one is meant, and writing a result in it."""

import importlib
import importlib.util
import io
import os
import sys
from collections.abc import Callable
from typing import Any, cast

from flatstat._formats.output_check import check_output
from flatstat._io.files import replaced
from flatstat._model.errors import UsageError
from flatstat._model.names import printable
from flatstat._model.options import Options
from flatstat._model.profile import FlatProfile
from flatstat._reporters.export.tabular import Tabular
from flatstat._reporters.terminal import screen

FORMATS = (
    "table",
    "csv",
    "tsv",
    "json",
    "markdown",
    "html",
    "parquet",
    "sqlite",
    "rocprof",
    "nsys",
    "hatchet",
    "github",
    "folded",
    "pprof",
    "speedscope",
)
STACK_FORMATS = ("folded", "pprof", "speedscope")  # those of flame graphs, which imply --by path
TABULAR_FORMATS = ("csv", "tsv", "json", "markdown", "parquet", "sqlite")  # these take any result, not only a profile
_REPORTS = ("table", "html", "github")
FOR_PEOPLE = (*_REPORTS, *STACK_FORMATS)  # these give overlays a root of their own
COMPARISON_FORMATS = (*_REPORTS, *TABULAR_FORMATS)
TABLE_FORMATS = ("table", "html", *TABULAR_FORMATS)

_FILE_WIDTH = 200  # of a table that is written to a file
_ENDINGS = {"speedscope": (".speedscope.json",), "pprof": (".pb.gz",)}  # these go before the last extension alone
_EXTENSIONS = {
    "folded": (".folded",),
    "pprof": (".pprof",),
    "table": ("", ".txt"),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "json": (".json",),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm"),
    "parquet": (".parquet",),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "summary": (".flatstat",),
}


def choose(format: str | None, path: str | None) -> str:
    """The format asked for, or else that of the file's extension. Fails now if it could not be written later."""
    chosen = format.lower() if format else _by_extension(path or "")
    if format and chosen not in FORMATS:
        raise UsageError(f"unknown format '{format}'; choose from {', '.join(FORMATS)}")
    if chosen in ("parquet", "sqlite", "pprof") and path in (None, "-") and sys.stdout.isatty():
        raise UsageError(f"--format {chosen} is binary: name a file with -o")
    if chosen == "parquet" and not importlib.util.find_spec("pyarrow"):
        from flatstat._reporters.export import parquet

        parquet.library()
    return chosen


def choose_for_comparison(format: str | None, path: str | None) -> str:
    chosen = choose(format, path)
    if chosen not in COMPARISON_FORMATS:
        raise UsageError(f"a comparison cannot be written as {chosen}; choose from {', '.join(COMPARISON_FORMATS)}")
    return chosen


def choose_for_table(format: str | None, path: str | None) -> str:
    chosen = choose(format, path)
    if chosen not in TABLE_FORMATS:
        raise UsageError(f"this table cannot be written as {chosen}; choose from {', '.join(TABLE_FORMATS)}")
    return chosen


def adjusted(options: Options, format: str) -> Options:
    """The options of a profile, with what this format needs of it besides."""
    if format in STACK_FORMATS:
        from flatstat._reporters.export import stacks

        options = options.having(by=tuple(dict.fromkeys((*(options.by or ()), "path"))))
        stacks.check(format, options.by, "value" if "counter" in options.selection.kind else options.metric)
    if format in FOR_PEOPLE:
        options = options.having(selection=options.selection.having(sets_overlays_apart=True))
    if format == "nsys" and 50 not in options.percentiles:
        return options.having(percentiles=(*options.percentiles, 50.0))
    if format == "html":  # an opened row shows its slowest calls and its ranks
        return options.having(slowest=5, rank_totals="kept")
    return options.having(rank_totals="kept") if format == "summary" else options


def write(result: Tabular, format: str, path: str | None, *, all_rows: bool = False) -> None:
    """Writes to `path`, or to standard output for None or "-". Without `all_rows` a table there is one screenful."""
    to_file = path not in (None, "-")
    check_output(path, result.input_paths)
    if format in FOR_PEOPLE and isinstance(result, FlatProfile):
        result = result.for_people()
    if format == "summary":
        if not (path and isinstance(result, FlatProfile) and result.save):
            raise UsageError(f"cannot write {path}: only a whole profile can be saved as a summary")
        result.save(path)
    elif format == "table":
        write_table(lambda width, color: _table(result, width, color, all_rows, to_file), path)
    else:
        _save(_render(result, format, on_terminal=not to_file and sys.stdout.isatty()), path)


def write_table(draw: Callable[[int, bool], str], path: str | None) -> None:
    """Writes what `draw(width, color)` returns: fitted to the terminal, or wide and without colour in a file."""
    if path in (None, "-"):
        screen.show(draw(screen.width(), screen.has_color()))
    else:
        _save(draw(_FILE_WIDTH, False), path)


def _save(content: str | bytes, path: str | None) -> None:
    """Writes a finished report, as UTF-8 whatever the locale, to `path` or to standard output."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if path is None or path == "-":
        screen.write_bytes(data)
    else:
        with replaced(path) as temporary:
            temporary.write_bytes(data)


def _by_extension(path: str) -> str:
    for format, endings in _ENDINGS.items():
        if path.lower().endswith(endings):
            return format
    for format, extensions in _EXTENSIONS.items():
        if os.path.splitext(path)[1].lower() in extensions:
            return format
    known = ".txt, .csv, .tsv, .json, .md, .html, .parquet, .sqlite, .folded or .pprof"
    raise UsageError(f"cannot tell a format from the name {path}: end it in {known}, or give --format")


def _table(result: Any, width: int, color: bool, all_rows: bool, to_file: bool) -> str:
    """A file gets every row. It also gets the gates' verdict, which a terminal shows on standard error."""
    reporter = importlib.import_module(f"flatstat._reporters.terminal.{result.view}")
    text: str = reporter.render(result, width, color, all_rows or to_file)
    return f"{text}{printable(result.verdict)}\n" if to_file and result.verdict else text


def _render(result: Tabular, format: str, *, on_terminal: bool) -> str | bytes:
    # A run pays for importing only the reporter that it uses.
    module = {"csv": "delimited", "tsv": "delimited", "rocprof": "vendor", "nsys": "vendor"}.get(format, format)
    reporter = importlib.import_module(f"flatstat._reporters.{'html' if format == 'html' else f'export.{module}'}")
    match format:
        case "csv" | "tsv":
            content = reporter.render(result, "," if format == "csv" else "\t", on_terminal=on_terminal)
        case "rocprof" | "nsys":
            content = getattr(reporter, format)(result, on_terminal=on_terminal)
        case "html":
            buffer = io.BytesIO()
            buffer.writelines(piece.encode(errors="backslashreplace") for piece in reporter.pieces(result))
            content = buffer.getvalue()
        case _:
            content = reporter.render(result)
    return cast(str | bytes, content)
