"""The stages, in the order in which batches pass through them."""

from flatstat._model import batches
from flatstat._query.needs import Demand, Stage

_SURVEYED = (Demand.TRACKS, Demand.WHOLE_RECORDINGS, Demand.SURVEY)

ORDER = (
    PRESENCE := Stage("presence"),
    HOLD_TIMES := Stage("hold_times", (Demand.TRACKS, Demand.STACKS, Demand.WHOLE_RECORDINGS, batches.SAMPLE)),
    NARROWING := Stage("narrowing"),
    SITES := Stage("sites", (Demand.TRACKS, Demand.STACKS)),
    TIES := Stage("launches", (Demand.TRACKS, batches.CORRELATION, batches.OPERATOR_ID, batches.QUEUED_BY)),
    NARROWING_AGAIN := Stage("narrowing", (NARROWING, TIES)),
    LAUNCHES := Stage("unlaunched", (TIES,)),
    STEPS := Stage("steps", (TIES, Demand.ANCHORS, Demand.WHOLE_RECORDINGS)),
    DEVICE_TIME := Stage("device_time", (SITES, LAUNCHES, STEPS, Demand.STEPS)),
    GAPS := Stage("gaps", (Demand.TRACKS, Demand.DEVICES, Demand.WHOLE_RECORDINGS)),
    SKIP_FIRST := Stage("skip_first", (Demand.TRACKS, Demand.WHOLE_RECORDINGS)),
    WINDOW := Stage("window", _SURVEYED),
    WITHIN := Stage("within", (LAUNCHES, STEPS, batches.WITHIN)),
    OFFSETS := Stage("offsets", _SURVEYED),
)
