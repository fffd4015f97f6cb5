"""Where a row's time went: on which ranks, and in which calls."""

from flatstat._reporters.terminal import cells, layout, sections
from flatstat._reporters.terminal.show.page import Page


def ranks(page: Page) -> None:
    row = page.row
    if (row.get("ranks") or 0) < 2:
        return
    page.heading(f"Total per rank, over {row['ranks']:,} ranks")
    least, median, greatest = (page.quantity(row[name]) for name in ("rank_min", "rank_median", "rank_max"))
    page.facts({"least": least, "median": median, "greatest": greatest})
    if row["imbalance"] is not None:
        page.say(f"Rank {row['worst_rank']} has the greatest, {row['imbalance']:.2f} times the mean.")
    totals = page.detail.rank_totals() if page.detail.rank_totals else None
    if totals and row["ranks"] >= 8:
        page.say(f"{least} {cells.sparkline(totals, 16)} {greatest}")


def slowest(page: Page) -> None:
    calls, metric = page.detail.slowest, sections.measured(page.profile, [page.row])
    page.heading("Slowest calls" if metric in ("duration", "self") else f"Calls with the greatest {metric}")
    if not calls:
        page.say("Not known: the input does not say when each call ran. Give show the trace itself.")
        return
    where = "track" if sections.side(page.detail) in ("device", "overlay") else "thread"
    page.table(
        layout.fixed("duration" if metric == "duration" else "value", [page.quantity(call.value) for call in calls]),
        # The timestamp is not rounded, since it is what finds the call in a trace viewer.
        layout.fixed("timestamp (ns)", [str(call.start) for call in calls]),
        layout.fixed("rank", [str(call.rank) for call in calls]),
        layout.flexible(where, [call.thread or "-" for call in calls]),
        layout.flexible("file", cells.without_shared_folders([call.file for call in calls])),
        favoured="file",
    )
