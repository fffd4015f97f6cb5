"""Rows that are made on demand behave as a list of them does."""

import random

import pytest

from flatstat._model.lazy import Lazy, column, taken


@pytest.mark.parametrize("size", [0, 3, 100])
def test_any_choice_of_rows_is_that_of_a_list(size):
    rows, made = [{"a": at, "b": str(at)} for at in range(100)], []

    def make(cells):
        made.extend(fresh := [dict(zip("ab", each, strict=True)) for each in cells])
        return fresh

    lazy = Lazy({name: column(rows, name) for name in "ab"}, make)
    order = random.Random(size).sample(range(100), size)
    chosen, expected = taken(taken(lazy, order), range(size)[::-1]), taken(rows, order[::-1])
    assert (len(chosen), column(chosen, "b"), made) == (size, column(expected, "b"), [])
    first = chosen[-2:]
    assert first == expected[-2:] == made
    assert list(chosen) == expected
    assert list(map(id, first)) == list(map(id, list(chosen)[-2:]))
    assert [id(lazy[at]) for at in order[::-1]] == list(map(id, chosen))
