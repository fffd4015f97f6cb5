import re

import numpy as np
import pytest

from flatstat._reporters import scale

SIZES = {"": 1, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9, "h": 3600e9}


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        *((0, "ns", "0"), (7, "ns", "7ns"), (7.5, "ns", "7.50ns"), (999.6, "ns", "1.00us"), (9996, "ns", "10.0us")),
        *((-1500, "ns", "-1.50us"), (1.5, "ms", "1.50ms"), (1234, "s", "1234s"), (36_000, "s", "10h")),
        *(
            (None, "ns", "-"),
            (0.0125, "MB", "0.0125"),
            (4096, "", "4.10k"),
            (3e-9, "", "3.00e-09"),
            (1e30, "", "1.00e+30"),
        ),
    ],
)
def test_quantity(value, unit, text):
    assert scale.quantity(value, unit) == text


def test_a_time_is_short_and_right_to_three_digits():
    for value in 10 ** np.random.default_rng(0).uniform(0, 15, 5000):
        number, unit = re.fullmatch(r"([\d.]+)(\D*)", scale.duration(value)).groups()
        assert float(number) * SIZES[unit] == pytest.approx(value, rel=0.0051)
        assert len(number + unit) <= 6


def test_a_fixed_unit_is_not_rescaled():
    assert [scale.quantity(value, "ms", fixed=True) for value in (0.00123, 12345.6)] == ["0.00123", "12346"]


def test_counts_and_shares():
    assert [scale.count(value) for value in (999_999, 12_345_678, None)] == ["999,999", "12.3M", "-"]
    assert [scale.percent(value) for value in (0, 0.01, 12.34, 99.97, 100)] == ["0.0", "<0.1", "12.3", "100", "100"]
