"""The calls themselves, one row each, with any keys and metrics as columns."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from flatstat._analyses import arguments
from flatstat._analyses.options import OWN_COLUMNS, Inputs
from flatstat._analyses.profile import EMPTY, NONE_SELECTED
from flatstat._model.batches import Argument, Batch
from flatstat._model.calls import Labelled, Numbers, Piece
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.names import printable
from flatstat._model.notices import Notices, Topic, escape_template
from flatstat._model.options import Options
from flatstat._model.tracks import Rank
from flatstat._native._core import Groups
from flatstat._query import fields
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.fields import Key, Metric
from flatstat._query.needs import Need
from flatstat._query.query import Query
from flatstat._session.session import open_session

KEYS = ("name", "category", "kind", "file", "rank", "process", "thread", "track")
DEFAULT_COLUMNS = (*KEYS, "start", "duration", "self", "depth")
_AS_METRIC = "metric:"


@dataclass(eq=False)
class _Needs(Accumulator):
    """Only carries the needs of the columns into the query, which has room for no more than one metric."""

    needs: tuple[Need, ...] = ()  # type: ignore[misc]


class Calls:
    """Finds the inputs at once, and reads them as the pieces are asked for. `notices` are complete after the last."""

    def __init__(self, inputs: Inputs, options: Options, output: str | None = None) -> None:
        usual = (*KEYS, "start", "value") if "counter" in options.selection.kind else DEFAULT_COLUMNS
        self._fields = {name: _field(name) for name in options.columns or usual}
        self.types = {name: _type(field) for name, field in self._fields.items()}
        needs = tuple(need for field in self._fields.values() for need in field.needs)
        if len({need for need in needs if isinstance(need, Argument) and need.form != "id"}) > arguments.MAX_AT_ONCE:
            raise UsageError(f"--columns takes at most {arguments.MAX_AT_ONCE} arguments")
        self.notices = Notices()
        self._session = open_session(inputs, options, self.notices, output, needs_calls=True)
        if saved := [file.name for file in self._session.files if file.found.saved]:
            raise FlatstatError(f"{saved[0]}: a saved summary holds no spans; give it to flatstat.profile")
        # A piece that is out cannot be given other names.
        self._query = Query(options.selection, (), accumulators=(_Needs(needs),), max_names=sys.maxsize)
        self._unmet = {name for name in self._fields if "arg:" in name}
        self._has_calls = False

    def require_single_calls(self) -> None:
        if totals := [file.name for file in self._session.files if not file.format.holds_spans]:
            problem = "holds totals by call path and no single calls; `flatstat --by path` lists those"
            raise FlatstatError(f"{totals[0]}: {problem}")

    def batches(self) -> Iterator[tuple[Batch, Mapping[Rank, int]]]:
        yield from self._session.batches(self._query, self.notices)
        filters = self._query.selection.described().values()
        self.notices.add(NONE_SELECTED if filters else EMPTY, not self._has_calls, *filters)
        for name in self._unmet if self._has_calls else ():
            problem = f"--columns {printable(name)} is empty for every call; `flatstat keys` lists what they have"
            self.notices.add(Topic("unknown_argument", escape_template(problem)))

    def pieces(self) -> Iterator[Piece]:
        return (self.piece(batch, numbers) for batch, numbers in self.batches())

    def piece(self, batch: Batch, numbers: Mapping[Rank, int]) -> Piece:
        """The columns of a batch. Totals have only the keys."""
        piece: Piece = {}
        for name, field in self._fields.items():
            if isinstance(field, Key):
                piece[name] = _labelled(field, batch, numbers)
            elif batch.holds_spans:
                piece[name] = Numbers(field.values(batch), field.present(batch) if field.present else None)
        self._unmet = {name for name in self._unmet if piece[name].is_empty()}
        self._has_calls = True
        return piece


def _field(name: str) -> Key | Metric:
    """`arg:KEY` is both a key and a metric, and is the key unless `metric:` stands before it."""
    if name in OWN_COLUMNS:
        return Metric(name, lambda batch: batch[name])
    try:
        is_metric = name.startswith(_AS_METRIC) or name in fields.plain(fields.METRICS)
        return fields.metric(fields.spelled(name.removeprefix(_AS_METRIC))) if is_metric else fields.key(name)
    except UsageError as error:
        if name.startswith("time:"):
            raise UsageError(str(error).replace("--by", "--columns", 1)) from error
        known = ", ".join([*fields.KEYS, *fields.plain(fields.METRICS), "metric:arg:KEY", *OWN_COLUMNS])
        raise UsageError(f"--columns {name}: no such key or metric; choose from {known}") from error


def _type(field: Key | Metric) -> type:
    if isinstance(field, Key):
        return int if field.type in (int, Rank) else str
    return float if any(isinstance(need, Argument) for need in field.needs) else int


def _labelled(key: Key, batch: Batch, numbers: Mapping[Rank, int]) -> Labelled:
    ids = [key.ids(batch)] if key.ids else [batch["name"], batch["category"]]
    groups, firsts = Groups(len(ids)).look_up(ids)
    labels = key.labels(batch.take(firsts))
    if key.type is Rank:
        return Labelled([numbers[rank] for rank in labels], groups)
    return Labelled([";".join(path) for path in labels] if key.type is tuple else labels, groups)
