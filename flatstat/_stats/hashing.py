"""Hashes that are the same in every process, by which a sample is drawn without regard to the order of reading."""

import hashlib

import numpy as np

from flatstat._model.arrays import Array, Ints


def of_text(text: str) -> int:
    """One that fits an int64."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest(), signed=True)


def of_columns(*columns: Array) -> Ints:
    """One for each line across columns of integers. Each column passes through the finaliser of SplitMix64."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state = state + column.astype(np.int64).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state.view(np.int64)
