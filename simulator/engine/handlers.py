"""Builds the compiled functions of a protocol, and traces their errors back to the user's source."""

import re
from collections import namedtuple
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from simulator.engine import compiler, driver
from simulator.engine.state import CONTROL, DELIVER, HANDLE, TICK, Phase, World
from simulator.errors import PluginError, blame, is_users
from simulator.protocol import Protocol

HANDLERS = ("start", "tick", "packet", "timer")
_DRIVERS = {driver.tick: HANDLE, driver.deliver: HANDLE, driver.control: CONTROL}


class Handlers:
    def __init__(self, protocol: type[Protocol]) -> None:
        self.protocol = protocol
        functions = {name: getattr(protocol, name) for name in HANDLERS}
        self.foreign = not protocol.__module__.startswith("protocols.")
        self._constants = compiler.Constants(
            **functions,
            foreign=self.foreign,
            has_timer=protocol.timer is not Protocol.timer,
            averages=protocol.computes == "average",
            settings=_settings_reader(tuple(protocol.key_names())),
            link_rows=protocol.link_rows,
            frame_rows=protocol.frame_rows,
            addressed_rows=protocol.addressed_rows,
            newest_only=protocol.newest_only,
            listens_early=protocol.listens_early,
        )
        subject = f"the {protocol.__name__} protocol"
        try:
            self.tick, self.deliver, self.control = compiler.build(_DRIVERS, subject, self._constants)
        except (NumbaError, UnsupportedBytecodeError) as error:
            if not self.foreign:
                raise
            raise PluginError(self._explain(str(error))) from error

    def _explain(self, report: str) -> str:
        """numba's report opens with the innermost cause, then lists the calls that led there."""
        code = self.protocol.tick.__code__
        places = re.findall(r'File "([^"]+)", line (\d+)', report)
        theirs = [(Path(file).resolve(), line) for file, line in places if is_users(file)]
        file, line = theirs[0] if theirs else (code.co_filename, code.co_firstlineno)
        cause = next(text for text in report.splitlines() if text.strip() and "Failed in" not in text)
        return (
            f"{file}:{line}: numba cannot compile this handler of {self.protocol.__name__}: "
            f"{cause.strip()}\nHandlers may use numbers, arrays, math, numpy and plain functions. "
            "Set NUMBA_DISABLE_JIT=1 to run them as ordinary Python."
        )

    def raise_at_source(self, error: Exception, world: World, phase: Phase) -> NoReturn:
        """Repeat the failed call as plain Python, which gives the traceback that compiled code lacks."""
        status = world.status[0]
        request, subject = int(status.request), int(status.subject)
        if phase.handle is not phase:
            world.transmit = lambda *_: None
            tick, deliver, control = compiler.interpret(_DRIVERS, self._constants)
            try:
                if request in (TICK, DELIVER):
                    (tick if request == TICK else deliver)(world, phase, subject)
                else:
                    control(world, phase, request, subject)
            except type(error) as repeated:
                error = repeated
            except Exception:  # the half-done first call left another fault; report the first
                pass
        handler = self.protocol.packet if request == DELIVER else self.protocol.tick
        raise blame(error, f"in the {self.protocol.__name__} protocol", handler.__code__) from error


handlers_of = cache(Handlers)


def _settings_reader(names: tuple[str, ...]) -> Any:
    """A function from the array of a protocol's keys to a named tuple; numba needs it spelt out."""
    arguments = ", ".join(f"values[{index}]" for index in range(len(names)))
    scope = {"Keys": namedtuple("Keys", names), "__name__": __name__}
    return eval(f"lambda values: Keys({arguments})" if names else "lambda values: None", scope)
