"""Keeps a Ctrl-C that lands where Python would drop it."""

import sys
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """An exception in a finalizer or in a callback from C, as LLVM makes while compiling, is only printed."""
    before = sys.unraisablehook

    def hook(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            Timer(0.05, interrupt_main).start()  # at once, it would land in this hook
        else:
            before(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = before
