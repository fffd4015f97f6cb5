"""The values of arguments, as texts behind ids."""

from flatstat._model.errors import FlatstatError

MAX_VALUES = 1 << 20
WHOLE = 1 << 62  # this plus a whole number is the id of that number; `core/lexicon.hpp` makes the same ids
PAST_THE_LIMIT = 0  # the id that all further texts may share
PAST_THE_LIMIT_TEXT = "[too many values]"
_MAX_DIGITS = 18


class Values:
    """Whole numbers take no memory, so counters and ids may differ on every call."""

    def __init__(self) -> None:
        self._texts = [PAST_THE_LIMIT_TEXT]
        self._ids: dict[str, int] = {}

    def __getitem__(self, index: int) -> str:
        return str(index - WHOLE) if index >= WHOLE else self._texts[index]

    def id(self, value: object, or_other: bool = False) -> int:
        """A whole number is the same text whatever its type. With `or_other`, texts past the limit share an id."""
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if text.isdigit() and text.isascii() and len(text) <= _MAX_DIGITS and (text[0] != "0" or text == "0"):
            return WHOLE + int(text)
        if (index := self._ids.get(text)) is not None:
            return index
        if len(self._texts) > MAX_VALUES:
            if or_other:
                return PAST_THE_LIMIT
            raise FlatstatError(f"--by arg: meets more than {MAX_VALUES:,} distinct values; try --metric arg:")
        self._ids[text] = index = len(self._texts)
        self._texts.append(text)
        return index
