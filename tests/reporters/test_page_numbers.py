import json

import numpy as np

from flatstat._reporters.html.view import plain, plain_column


def test_a_column_is_rounded_as_each_of_its_cells_is():
    random = np.random.default_rng(0)
    numbers = (random.normal(size=5000) * 10.0 ** random.integers(-20, 20, 5000)).tolist()
    edges = [0.0, -0.0, None, 999_999.7, 0.001, 1e15, 1e-12, float("inf"), float("nan"), 1e308]
    for values in numbers + edges, [1, None, 2**70], [1, 2.123456789], ["a", "\x1b"], [True, None], []:
        assert json.dumps(plain_column(values)) == json.dumps(list(map(plain, values)))
