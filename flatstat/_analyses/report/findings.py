"""What stands out among the losses, the steps and the ranks."""

from collections.abc import Iterator

import numpy as np

from flatstat._analyses.commands import CommandBuilder
from flatstat._model.arrays import MISSING
from flatstat._model.names import STEP, printable
from flatstat._model.profile import FlatProfile
from flatstat._model.report import Finding
from flatstat._model.step_table import BETWEEN_CALLS, Growth, StepTable, device_totals
from flatstat._model.straggler_table import StragglerTable
from flatstat._reporters import scale
from flatstat._reporters.terminal.shorten import shorten

WORTH_TELLING = 0.05  # of the run
_WASTEFUL = {"idle": 0.1, "exposed_comm": 0.1, "exposed_copy": 0.2}  # shares of the devices' time
_FAR_SLOWER = 1.5
_MAX_NAME = 60  # characters in a sentence


def short(name: str) -> str:
    """A name as it stands in a sentence."""
    return shorten([text := printable(name)], _MAX_NAME)[text]


def of_losses(profile: FlatProfile, commands: CommandBuilder) -> Iterator[Finding]:
    if lost := [notice.message.removesuffix(f" ({profile.title})") for notice in profile.notices if notice.lost]:
        message = f"The figures lack some of the recording: {'; '.join(lost)}."
        yield Finding("loss", None, None, None, message, commands.format_command())


def is_never_idle(table: StepTable | None) -> bool:
    totals = device_totals(table.rows.arrays) if table else {"idle": 0}
    return totals["idle"] < _WASTEFUL["idle"] * sum(totals.values())


def of_steps(table: StepTable | None, profile: FlatProfile, length: int, commands: CommandBuilder) -> Iterator[Finding]:
    if not table or not len(table.rows):
        return
    arrays = table.rows.arrays
    totals = device_totals(arrays)
    devices = len(np.unique(arrays["rank"] * len(table.rows.labels["device"]) + arrays["device"]))
    whole, has_steps = sum(totals.values()), bool((arrays["duration"] != MISSING).any())
    subject = "The device" if devices == 1 else f"On average, each of the {devices:,} devices"
    scope = "the steps' time" if has_steps else "the time from its first work to its last"
    # Without the host's calls, a gap may as well be work that was not recorded, or a profiler that collects counters.
    has_host = any(detail.kinds & {"api", "host"} for detail in profile.details)
    for part, least in _WASTEFUL.items():
        time = round(totals[part] / devices)
        if (
            totals[part] < least * whole
            or time < WORTH_TELLING * length
            or not time
            or (part == "idle" and not has_host)
        ):
            continue
        amount = f"{totals[part] / whole:.0%} of {scope} ({scale.duration(time)})"
        computing = f"It computes for {scale.percent(100 * totals['compute'] / whole)}% of it."
        if part == "idle":
            start_up = "" if has_steps else " There are no steps, so this may include the program's start-up."
            message = f"{subject} waits for the host for {amount}. {computing}{start_up}"
            yield Finding("idle", None, None, time, message, commands.format_command("steps"))
        elif part == "exposed_comm":
            message = f"{subject} only communicates for {amount}. {computing}"
            yield Finding("exposed-comm", None, None, time, message, commands.format_command("steps"))
        else:
            message = f"{subject} only copies for {amount}. {computing}"
            more = table.commands["exposed_copy"]
            yield Finding("exposed-copy", None, None, time, message, more)
    for step in table.slowest:
        if step.length >= _FAR_SLOWER * step.usual_length and step.excess >= WORTH_TELLING * length:
            message = f"{short(step.step)} took {scale.duration(step.length)}, where a step usually takes "
            message += f"{scale.duration(step.usual_length)}."
            if grown := max(step.grew, key=lambda each: each.time - each.usual_time, default=None):
                where = f"On rank {step.rank}, " if arrays["rank"][0] != arrays["rank"][-1] else "In it, "
                message += f" {where}{_spent(grown)} more."
            is_numbered = STEP.fullmatch(step.step)
            more = commands.format_command(within=f"^{step.step}$") if is_numbered else commands.format_command("steps")
            yield Finding("slow-step", step.step, None, step.excess, message, more)


def _spent(row: Growth) -> str:
    time = scale.duration(row.time - row.usual_time)
    return (
        f"the host, between its calls, took {time}" if row.name == BETWEEN_CALLS else f"{short(row.name)} took {time}"
    )


def of_stragglers(table: StragglerTable | None, commands: CommandBuilder) -> Iterator[Finding]:
    for late in table.late if table else ():
        message = late.message
        if table and (cause := next((each for each in table.causes if each.rank == late.rank), None)):
            message += f" It came {scale.duration(cause.wait)} late to its costliest call. {cause.message}"
            message += (
                f" Before that call, {_spent(cause.rows[0])} more than on rank {cause.waiter}." if cause.rows else ""
            )
        yield Finding("straggler", None, late.rank, late.caused, message, commands.format_command("stragglers"))
