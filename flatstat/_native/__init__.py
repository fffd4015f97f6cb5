"""The work that is done for every event, in C++. `_core.pyi` describes it."""

import os
import sys

# When Python starts in a checkout, that shadows the installed package, and only the latter holds the built module.
__path__ += [os.path.join(folder, "flatstat", "_native") for folder in sys.path]
