"""Tunes Python's garbage collector, which would otherwise walk all that is imported, again and again."""

import gc


def freeze_imports() -> None:
    """Call it before any code of the user's is loaded: what is spared may not be finalized at the exit.

    The thresholds stay as they are: the passes between in-process cases free what outlives a case.
    """
    gc.freeze()
