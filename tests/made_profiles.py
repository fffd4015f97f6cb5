"""Profiles made with numpy from plain lists of values, for testing reporters without a trace."""

import numpy as np

from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.profile import Detail, Distribution, FlatProfile, percentile_column

PERCENTILES = (1, 16, 50, 84, 99)


def distribution(values):
    distinct, counts = np.unique(np.asarray(values, float), return_counts=True)
    return Distribution(distinct, counts)


def calls(name, values, kind="kernel", **columns):
    """One row of `made`. `columns` are added to its statistics, or replace them."""
    return name, np.asarray(values), kind, columns


def made(*entries, percentiles=PERCENTILES, keys=("name", "category"), **fields):
    rows, details = [], []
    for name, values, kind, columns in entries:
        side = sum(int(e[1].sum()) for e in entries if (e[2] in DEVICE_KINDS) == (kind in DEVICE_KINDS))
        total = int(values.sum())
        known = {"name": name, "category": kind, **columns}
        row = {key: known[key] for key in keys}
        row |= {"count": len(values), "total": total, "self": total, "outer_total": total}
        row |= {"percent": 100 * total / (side or 1), "mean": float(values.mean())}
        row |= {"std": float(values.std(ddof=1)) if len(values) > 1 else None, "min": int(values.min())}
        row |= {percentile_column(each): float(np.percentile(values, each)) for each in percentiles}
        rows.append(row | {"max": int(values.max()), "error": 0.0, "unit": "ns"} | columns)
        details.append(Detail(frozenset({kind}), lambda values=values: distribution(values)))
    fields.setdefault("value_type", int if all(isinstance(row["total"], int) for row in rows) else float)
    columns = tuple(rows[0]) if rows else made(calls("", [1]), percentiles=percentiles).columns
    return FlatProfile(keys, columns, rows, details, fields.pop("notices", ()), tuple(percentiles), **fields)


def two_peaks(seed=0, size=1000):
    random = np.random.default_rng(seed)
    return (np.where(random.random(size) < 0.75, 100_000, 900_000) * random.lognormal(0, 0.04, size)).astype(int)
