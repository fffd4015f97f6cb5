"""The `flatstat` command."""

import gc
import os
import sys


def main() -> int:
    # flatstat does no linear algebra, and on a large node OpenBLAS would start a thread for every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(2_000_000, 20, 100)  # imports and rows make many objects and little garbage
    try:
        from flatstat._cli.main import dispatch
        from flatstat._native._core import keep_freed_memory

        keep_freed_memory()
        return dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # spares the interpreter a last collection


if __name__ == "__main__":
    sys.exit(main())
