"""What was skipped, repaired, estimated or lost, as data on a result."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_EXAMPLES = 3


class Notice(NamedTuple):
    """One kind of irregularity, and how often it occurred."""

    code: str
    count: int  # type: ignore[assignment]
    message: str
    lost: bool = False  # recorded data is missing from the result, which fails --strict


class Topic(NamedTuple):
    """A kind of notice. In `template`, `{n}` is the count, and `{call|calls}` is chosen by it.

    Text from a user or a trace must pass through `escape_template`, which doubles its opening braces.
    """

    code: str
    template: str
    lost: bool = False

    def notice(self, count: int = 1, examples: Iterable[str] = ()) -> Notice:
        def expand(match: re.Match[str]) -> str:
            return {"{{": "{", "{n}": f"{count:,}"}.get(match[0]) or match[1 if count == 1 else 2]

        text, shown = re.sub(r"\{\{|\{n\}|\{([\w ]*)\|([\w ]*)\}", expand, self.template), sorted(examples)
        if shown:
            text += f" ({', '.join(shown[:_EXAMPLES])}{', ...' if len(shown) > _EXAMPLES else ''})"
        return Notice(self.code, count, text, self.lost)


def escape_template(text: str) -> str:
    return text.replace("{", "{{")


class Notices:
    """Counts by topic. The outcome does not depend on the order of additions or merges."""

    def __init__(self) -> None:
        self.entries: dict[Topic, tuple[int, list[str]]] = {}

    def add(self, topic: Topic, count: int = 1, *examples: str) -> None:
        """Counts `topic`. `examples` are files or names; the first few are quoted after the message."""
        if count:
            before, known = self.entries.get(topic, (0, []))
            self.entries[topic] = (before + int(count), sorted({*known, *examples})[: _EXAMPLES + 1])

    def merge(self, other: "Notices") -> None:
        for topic, (count, examples) in other.entries.items():
            self.add(topic, count, *examples)

    def finish(self) -> tuple[Notice, ...]:
        """The notices, losses first."""
        ordered = sorted(self.entries.items(), key=lambda entry: (not entry[0].lost, entry[0]))
        return tuple(topic.notice(count, examples) for topic, (count, examples) in ordered)
