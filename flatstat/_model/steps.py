"""Steps: the turns of a program's main loop."""

import numpy as np

from flatstat._model.arrays import MISSING

MAX_STEPS = 1 << 22
NO_STEP = -1  # in the column `step`

# The steps of a recording in order of time. An entry for `NO_STEP` follows, so that the column can index the array.
STEP_TYPE = np.dtype([("start", np.int64), ("end", np.int64), ("name", np.int64), ("track", np.int64)])
NO_STEPS = np.array([(MISSING,) * 4], STEP_TYPE)
