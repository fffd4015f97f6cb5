"""What the slow calls of a row have in common, for the row's sheet."""

from flatstat._model.explanation import FIRST_CALL, Explanation
from flatstat._model.profile import FlatProfile, Row
from flatstat._reporters import scale
from flatstat._reporters.html.view import Json, named, plain
from flatstat._reporters.terminal import sections
from flatstat._reporters.terminal.show.causes import sentence


def of_row(profile: FlatProfile, row: Row, explanation: Explanation) -> Json:
    """The members that the row's entry gains."""
    metric = sections.measured(profile, [row])
    is_time = metric in ("duration", "self")
    leads = [cause for cause in explanation.causes if not cause["same_as"]]

    def quantity(value: float) -> str:
        return scale.quantity(value, row["unit"], fixed=row["unit"] == profile.unit)

    def described(cause: Row, before: Row | None) -> Json:
        scope = "of the later calls' spread" if before and before["key"] == FIRST_CALL else "more"
        labels = named([str(each["value"]) or "(none)" for each in cause["values"]])
        return {
            "key": cause["key"],
            "sentence": sentence(cause, quantity, scope if before else "of the spread", "takes" if is_time else "has"),
            "alike": [each["key"] for each in explanation.causes if each["same_as"] == cause["key"]],
            "values": [each | {"value": label} for each, label in zip(cause["values"], labels, strict=True)],
            "command": cause["command"],
        }

    notes = [f"{notice.message[0].upper()}{notice.message[1:]}." for notice in explanation.notices]
    if leads and leads[0]["key"] != FIRST_CALL and sum(cause["explained"] for cause in leads) < 0.5:
        notes.insert(0, "Nothing that was recorded accounts for the rest, which is most of it.")
    title = f"What the {'slow calls' if is_time else f'calls with a great {metric}'} have in common"
    return {"causes": plain({"title": title, "found": list(map(described, leads, [None, *leads])), "notes": notes})}
