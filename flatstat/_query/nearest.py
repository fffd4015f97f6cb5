"""Finds the texts that a user may have meant."""

import difflib
import re
from collections.abc import Iterable, Mapping

from flatstat._model.names import base_name

_MOST = 3
_LEAST_LIKENESS = 0.6
_MARGIN = 0.1  # a text that is less alike than the best by more than this is not worth offering
_MAX_LENGTH = 200
_SYNTAX = re.compile(r"\(\?[a-zA-Z]+\)|\(\?:|\\[a-zA-Z]|\[[^]]*\]|\{[\d,]*\}|[\\^$.*+?()]")


def nearest_words(wanted: str, present: Iterable[str]) -> list[str]:
    return _nearest([wanted], {text: [text] for text in present})


def nearest_names(pattern: str, present: Iterable[str]) -> list[str]:
    """A pattern may aim at any part of a name, so each of the name's words is compared too."""
    bases = {base_name(name) for name in present}
    forms = {base: [base, *re.findall(r"\w+", base), *re.findall(r"[^\W_]+", base)] for base in bases}
    return _nearest(_SYNTAX.sub("", pattern).split("|"), forms)


def _nearest(spellings: list[str], forms: Mapping[str, list[str]]) -> list[str]:
    """The keys of `forms` that have a form most like one of the spellings, in any letter case."""
    likeness = dict.fromkeys((form for own in forms.values() for form in own), 0.0)
    for spelling in filter(None, spellings):
        matcher = difflib.SequenceMatcher(b=spelling[:_MAX_LENGTH].lower())
        for form, best in likeness.items():
            matcher.set_seq1(form[:_MAX_LENGTH].lower())
            if matcher.real_quick_ratio() >= _LEAST_LIKENESS and matcher.quick_ratio() >= _LEAST_LIKENESS:
                likeness[form] = max(best, matcher.ratio())
    scores = {text: max(map(likeness.__getitem__, own)) for text, own in forms.items()}
    least = max(_LEAST_LIKENESS, max(scores.values(), default=0) - _MARGIN)
    alike = (text for text, score in scores.items() if score >= least)
    return sorted(alike, key=lambda text: (-scores[text], len(text), text))[:_MOST]
