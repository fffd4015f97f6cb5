"""Draws random options, of those that the spans of a format can answer."""

from routes.reference import KEYS, METRICS

PATTERNS = ["^s", "gemm", "^hip", "l", "Host-to", "^solve$", "float", "^work$", "o.*e", "^blas::gemm$"]
RANGES = ["^step$", "solve", "smooth", "^main$", "load", "^work$", "^relax$", "Launch"]
RENAMES = [
    {"^smooth$": "solve"},  # Two names that nest in each other become one.
    {"^solve$": "relax"},
    {"^(step|MPI_Allreduce|fill)$": "work"},  # One name now has several kinds, on both sides.
    {r"^\[CUDA (\w+).*": r"\1", "float|double": "T"},
    {"^smooth$": "relax", "^(relax|load)$": "work"},  # The second rule sees what the first has made.
]


def draw(chance, spans, keys=KEYS, metrics=METRICS):
    """`keys` and `metrics` narrow the choice, for a route that cannot answer all of them."""
    held = {column for column in spans if spans[column].astype(bool).any()}

    def some(values, most):
        values = sorted(set(values))
        return chance.sample(values, chance.randint(1, min(most, len(values))))

    by = some([key for key in keys if KEYS[key] in spans], 3)
    if "name" not in by and chance.random() < 0.5:
        by.insert(0, "name")
    # Each option has a probability and a value. Those that leave calls out are rare, so that some calls remain.
    offers = {
        "metric": (0.5, chance.choice([metric for metric in metrics if METRICS[metric] in held])),
        "percentiles": (0.5, sorted(some([0, 5, 25, 50, 90, 99.9, 100], 4))),
        "imbalance": (0.4 * ("rank" not in by), True),
        "sketch_size": (0.4, 16),
        "exact": (0.4, True),
        "rename": (0.4, chance.choice(RENAMES)),
        "names": (0.3, "base"),
        "include": (0.2, some(PATTERNS, 3)),
        "exclude": (0.2, some(PATTERNS, 1)),
        "kind": (0.2, some(spans["kind"], 3)),
    }
    if "category" in held:
        offers["category"] = (0.2, [word.swapcase() for word in some(spans["category"], 3)])
    if "parent" in held:
        offers["within"] = (0.3, chance.choice(RANGES))
    if "start" in held:
        marker = "step" if "parent" in held else "fill"
        offers["start"] = (0.25, chance.choice(["12us", "25%", marker]))
        offers["end"] = (0.25, chance.choice(["150us", "75%", marker]))
        offers["skip_first"] = (0.25, chance.randint(1, 3))
    options = {"by": by} | {name: value for name, (odds, value) in offers.items() if chance.random() < odds}
    if "exact" in options:
        options["sketch_size"] = 16  # With a large sketch there would be no second pass.
    return options
