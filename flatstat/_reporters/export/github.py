"""A comment for a pull request: the verdict, then the rows that matter, in units that people read."""

import re
from collections.abc import Iterable, Sequence

from flatstat._model.comparison import Columns, FlatComparison
from flatstat._model.names import printable
from flatstat._model.profile import FlatProfile, Row, percentile_column
from flatstat._model.units import NANOSECONDS
from flatstat._reporters import scale, wording
from flatstat._reporters.export.markdown import literal
from flatstat._reporters.terminal import cells, changes, sections
from flatstat._reporters.terminal.shorten import shorten

MAX_BYTES = 65_000  # GitHub refuses a comment of more than 65,536 characters
_URGENT_ROWS, _CHANGED_ROWS, _UNPAIRED_ROWS, _NOTICES = 40, 12, 5, 20
_NAME_WIDTH, _SENTENCE_WIDTH = 60, 1500
# A word of flatstat's own: a number, an option, or letters. Nothing in one can start markup, a link or a mention.
_HARMLESS = re.compile(r"(?:--)?[a-zA-Z]+(?:['-][a-z]+)*|[-+]?\d[\d,.]*(?:%|[a-z]*)|p[\d.]+|")


def render(result: FlatProfile | FlatComparison) -> str:
    """Each part is bounded, and all are halved until the whole fits."""
    share = 1.0
    while len((text := _Comment(result, share).text()).encode(errors="backslashreplace")) > MAX_BYTES:
        share /= 2
    return text


class _Comment:
    """Collects the blocks of a comment. `share` scales how much each may hold."""

    def __init__(self, result: FlatProfile | FlatComparison, share: float) -> None:
        self.result, self.share = result, share
        self.blocks: list[str] = []
        self.shown: list[Row] = []
        self.marks: list[str] = []

    def text(self) -> str:
        result = self.result
        if result.verdict:
            word, rest = result.verdict.split(" ", 1)
            self.blocks.append(f"{'❌' if result.failures else '✅'} **{word}** {self.prose(rest)}")
        else:
            self.blocks.append("**No gate was set.**" + (_moves(result) if isinstance(result, FlatComparison) else ""))
        if losses := [notice.message for notice in result.notices if notice.lost]:
            self.blocks.append("⚠️ **Recorded data was lost:**\n\n" + self.bullets(losses))
        titles = [result.title] if isinstance(result, FlatProfile) else result.titles
        heading = " → ".join(_code(self.cut(title), in_table=False) for title in titles)
        lines = [f"{heading}: {self.prose(result.metric)} per call", *map(self.prose, wording.chosen(result))]
        self.blocks.append("<br>\n".join(lines))
        if isinstance(result, FlatProfile):
            self.profile(result)
        else:
            self.comparison(result)
        notes = [*dict.fromkeys(self.marks), *wording.pooled_steps(result, self.shown)]
        if (whole := len(result.rows) + result.omitted) > len(self.shown):
            notes.append(f"{len(self.shown):,} of {whole:,} rows are shown; --format html has all.")
        self.blocks += [f"<sub>{'<br>'.join(map(self.prose, notes))}</sub>"] if notes else []
        if others := [each.message for each in result.notices if not each.lost and each.code != "gate_failed"]:
            count = f"{len(others):,} {'notice' if len(others) == 1 else 'notices'}"
            self.blocks.append(f"<details><summary>{count}</summary>\n\n{self.bullets(others)}\n\n</details>")
        return "\n\n".join(self.blocks) + "\n"

    def profile(self, profile: FlatProfile) -> None:
        rulings = sorted(profile.rulings, key=lambda ruling: ruling.is_met)
        found = {
            "budget": [literal(self.cut(ruling.budget.text)) for ruling in rulings],
            "value": [scale.of_ruling(ruling) for ruling in rulings],
            "result": ["met" if ruling.is_met else "**failed**" for ruling in rulings],
        }
        self.table("Budgets", [ruling.row for ruling in rulings], found, _URGENT_ROWS)
        self.shown = []  # a row under a budget can be among the greatest too
        for section in sections.split(profile, _CHANGED_ROWS):
            rows = [profile.rows[index] for index in section.shown]
            columns = {name: [cells.text(name, row, profile) for row in rows] for name in ("count", "total", "mean")}
            for percentile in _main(profile.percentiles):
                name = percentile_column(percentile)
                texts = (cells.mark(percentile, row) + cells.quantity(row[name], row, profile) for row in rows)
                columns[name] = list(map(_number, texts))
            self.marks += cells.percentile_notes(rows, profile)
            self.table(section.title(profile), rows, columns, len(rows))

    def comparison(self, comparison: FlatComparison) -> None:
        failed = comparison.failed_rows()
        pairs = list(zip(comparison.rows, comparison.details, strict=True))
        doubtful = [] if comparison.fail_unsure else [row for row, sides in pairs if sides.is_doubtful]
        overlays = {id(row) for row, sides in pairs if sides.side == "overlay"}
        for title, rows, limit in (
            ("Failed", failed, _URGENT_ROWS),
            ("Beyond a limit, but unsure or unjudged", doubtful, _CHANGED_ROWS),
        ):
            self.changed(comparison, title, [row for row in rows if id(row) not in overlays], limit, is_urgent=True)
            own = [row for row in rows if id(row) in overlays]
            self.changed(comparison, f"{title}: overlays", own, sections.OVERLAY_ROWS, is_urgent=True)
        urgent = set(map(id, (*failed, *doubtful)))
        for side, rows in changes.by_side(comparison, "both", None).items():
            moved = [row for row in rows if id(row) not in urgent and _has_moved(comparison, row)]
            limit = sections.OVERLAY_ROWS if side == "overlay" else _CHANGED_ROWS // 2
            self.changed(comparison, f"{sections.side_title(side)}: greatest changes", moved, limit)
        for status, own_side in (("added", "new"), ("removed", "base")):
            rows = [
                row for row, _ in pairs if row["status"] == status and id(row) not in urgent and id(row) not in overlays
            ]
            columns = {
                name: [changes.value(comparison, row, name, f"{name}_{own_side}") for row in rows[:_UNPAIRED_ROWS]]
                for name in ("count", comparison.main_statistic, "mean")
            }
            self.table(status.capitalize(), rows, columns, _UNPAIRED_ROWS)

    def changed(
        self, comparison: FlatComparison, title: str, rows: list[Row], limit: int, is_urgent: bool = False
    ) -> None:
        """An urgent row shows the gated statistics and why it did not pass. Others show the usual statistics."""
        first, gated = rows[:limit], [gate.statistic for gate in comparison.gates]
        main = comparison.main_statistic
        usual = [main, *map(percentile_column, _main(comparison.percentiles))]
        counted = ["count"] * any(row["count_change"] for row in first)
        columns = {}
        for statistic in dict.fromkeys([*gated, main, *counted] if is_urgent else [*usual, *gated, *counted]):
            briefs = [changes.brief(row, statistic) for row in first]
            self.marks += changes.mark_notes(briefs)
            columns[statistic] = [_number(cell.text) for cell in briefs]
            if statistic == main or (is_urgent and statistic in gated):
                columns[statistic] = [_before_and_after(comparison, row, statistic) for row in first]
        if is_urgent:
            columns["why"] = [self.prose(row["reason"] or "", in_table=True) for row in first]
        self.table(title, rows, columns, limit)

    def table(self, title: str, rows: Sequence[Row], columns: dict[str, list[str]], limit: int) -> None:
        """`columns` holds finished Markdown for at least the first `limit` rows."""
        first = rows[: int(limit * self.share)]
        if not first:
            return
        keys = list(self.result.keys)
        if len({row.get("name") for row in first}) == len(first) and "name" in keys and "category" in keys:
            keys.remove("category")
        if any(row["unit"] not in NANOSECONDS or row["unit"] == self.result.unit for row in first):
            keys.append("unit")
        labels = []
        for key in keys:
            texts = changes.key_texts(key, first)
            short = shorten(texts, _NAME_WIDTH)
            labels.append([_code(short[text]) for text in texts])
        header = [*(literal(self.cut(key)) for key in keys), *columns]
        rules = [":--"] * len(keys) + [":--" if name in ("budget", "why") else "--:" for name in columns]
        records = [header, rules, *zip(*labels, *columns.values(), strict=False)]
        count = f" (the first {len(first):,} of {len(rows):,})" * (len(first) < len(rows))
        self.blocks += f"#### {self.prose(title)}{count}", "\n".join(f"| {' | '.join(each)} |" for each in records)
        self.shown += first

    def bullets(self, messages: Sequence[str]) -> str:
        first = messages[: int(_NOTICES * self.share)]
        more = [f"and {len(messages) - len(first):,} more"] * (len(first) < len(messages))
        return "\n".join(f"- {self.prose(message)}" for message in (*first, *more))

    def cut(self, text: str) -> str:
        room = max(1, int(_SENTENCE_WIDTH * self.share))
        return printable(text if len(text) <= room else text[:room] + "…")

    def prose(self, text: str, in_table: bool = False) -> str:
        """A message, which may quote names from a trace. Each word that Markdown could act on becomes code."""
        words = []
        for word in self.cut(text).split(" "):
            inner = word.lstrip("(")
            bare = inner.rstrip(".,;:)")
            safe = bare if _HARMLESS.fullmatch(bare) else _code(bare, in_table)
            words.append(word[: len(word) - len(inner)] + safe + inner[len(bare) :])
        return " ".join(words)


def _code(text: str, in_table: bool = True) -> str:
    """Always a code span, since GitHub also links plain words such as `GH-12` or a commit's hash."""
    span = literal(text, in_table)
    return f"`{span}`" if span == text and text else span


def _number(text: str) -> str:
    """Two of the marks on numbers would otherwise enclose emphasis or a deletion."""
    return text.replace("*", r"\*").replace("~", r"\~")


def _before_and_after(comparison: FlatComparison, row: Row, statistic: str) -> str:
    base, new = (changes.value(comparison, row, statistic, name) for name in Columns.of(statistic)[:2])
    if row["status"] != "both":
        return f"{new if row['status'] == 'added' else base} ({row['status']})"
    return f"{base} → {new} ({_number(changes.brief(row, statistic).text)})"


def _main(percentiles: Iterable[float]) -> list[float]:
    """The median and the highest."""
    ordered = sorted(percentiles)
    return list(dict.fromkeys([*(each for each in ordered if each == 50), *ordered[-1:]]))


def _has_moved(comparison: FlatComparison, row: Row) -> bool:
    """A row without an interval counts if its total differs, since nothing says that this is chance."""
    is_unjudged = row[f"{comparison.main_statistic}_low"] is None and bool(row["delta"])
    return is_unjudged or any(changes.direction(row, statistic) for statistic in comparison.statistics)


def _moves(comparison: FlatComparison) -> str:
    """What stands in for a verdict where there is no gate."""
    paired = [changes.direction(row, comparison.main_statistic) for row in comparison.rows if row["status"] == "both"]
    statuses = [row["status"] for row in comparison.rows]
    among = f" Of the first {len(statuses):,} rows, the" if comparison.omitted else " The"
    return (
        f"{among} {comparison.main_statistic} rose in {paired.count(1):,} and fell in {paired.count(-1):,} of "
        f"{len(paired):,} paired rows; {statuses.count('added'):,} added, {statuses.count('removed'):,} removed. "
        f"{' '.join(comparison.caveats)}"
    ).rstrip()
