"""The report of `flatstat show`: all that is known of one row."""

from flatstat._model.explanation import Explanation, Shown
from flatstat._model.profile import FlatProfile
from flatstat._reporters.terminal import table
from flatstat._reporters.terminal.show import calls, causes, distribution, linked
from flatstat._reporters.terminal.show.page import Page


def render(shown: Shown, width: int, color: bool, all_rows: bool = False) -> str:
    return describe(shown.matches, width, color, shown.explanation, slowest=shown.lists_slowest)


def describe(
    profile: FlatProfile, width: int, color: bool, explanation: Explanation | None = None, *, slowest: bool = True
) -> str:
    """Describes the profile's first row, and lists them all if there are several."""
    page = Page(profile, width, color)
    distribution.summary(page)
    distribution.histogram(page)
    distribution.percentile_table(page)
    if explanation:
        causes.section(page, explanation)
    calls.ranks(page)
    if slowest:
        calls.slowest(page)
    linked.kernel(page)
    if len(profile.rows) > 1:
        page.heading(f"{len(profile.rows):,} rows match, and the first by {profile.sort} is shown above")
        page.say("To see another, narrow --name, or add --kind or --category.")
        page.lines += "", *table.listing(profile, width, color)
    return "\n".join(page.lines) + "\n"
