import gc
import weakref

import numpy as np

from flatstat._io.ahead import ahead


def test_an_error_from_the_thread_leaves_nothing_for_the_garbage_collector():
    def failing():
        yield 1
        raise KeyError

    def attempt(references):
        references.append(weakref.ref(built := np.zeros(1)))
        return built + sum(ahead(failing(), True))

    references = []
    gc.disable()
    try:
        try:
            attempt(references)
        except KeyError:
            assert references[0]() is not None
        assert references[0]() is None
    finally:
        gc.enable()
