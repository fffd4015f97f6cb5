"""Prints the lowest version that pyproject.toml allows of each dependency, as requirements for pip.

hatchet is left out, since it needs a newer pandas than flatstat does.
"""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
    if "hatchet" not in requirement:
        print(re.sub(";.*", "", requirement).replace(">=", "=="))
