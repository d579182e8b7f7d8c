"""Builds the compiled functions of a radio. Those of a user's are guarded, and their errors traced."""

from functools import cache
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.errors import PluginError, blame
from simulator.engine import state
from simulator.engine.events import next_due
from simulator.engine.jit import compiler
from simulator.engine.jit.indexing import part
from simulator.engine.state import ATTENDING, BOOTED, CRASHED, OCCURRING, TRANSMITTING, World
from simulator.plugins.radio import Radio

HANDLERS = ("transmit", "occur", "start", "crash", "alarm")
radio: Any = compiler.BOUND_LATER  # the radio's handlers


def _attend(world: World, kind: int, node: int) -> float:
    """An alarm, or a node's start or crash. Returns the time of the loop's next event."""
    _note(world, ATTENDING, kind, node)
    if kind == BOOTED:
        radio.start(world, node)
    elif kind == CRASHED:
        radio.crash(world, node)
    else:
        radio.alarm(world, kind, node)
    _note(world, NONE, NONE, NONE)
    return next_due(world)


def _transmit(world: World, index: int) -> None:
    frame = world.frames[index]
    frame.held, fixed = True, _fixed_part(frame)
    _note(world, TRANSMITTING, NONE, index)
    radio.transmit(world, index)
    _check_frame(frame, fixed)
    _note(world, NONE, NONE, NONE)


def _occur(world: World, kind: int, index: int) -> bool:
    frame = world.frames[index]
    fixed = _fixed_part(frame)
    _note(world, OCCURRING, kind, index)
    if not frame.held:
        raise ValueError(
            "an event came for a frame that the radio was done with. Return True only in its last"
        )
    spent = bool(radio.occur(world, kind, index))
    _check_frame(frame, fixed)
    for link in part(world.heard, 0, world.status[0].heard):
        if not frame.first <= link < frame.last:
            raise IndexError("the frame was heard on a link that is not one of its own")
    frame.held = not spent
    _note(world, NONE, NONE, NONE)
    return spent


def _fixed_part(frame: Any) -> tuple[Any, ...]:
    rows = frame.offset, frame.rows, frame.header_rows, frame.degree
    return frame.kind, frame.slot, frame.source, frame.first, frame.last, rows


def _check_frame(frame: Any, fixed: tuple[Any, ...]) -> None:
    if _fixed_part(frame) != fixed:
        raise ValueError("a radio may change only a frame's `bytes` and `behind`")


def _note(world: World, call: int, kind: int, subject: int) -> None:
    """Compiled code has no traceback. This lets Python repeat a failed call to find the user's line."""
    status = world.status[0]
    status.radio_call, status.radio_kind, status.radio_subject = call, kind, subject


class RadioHandlers:
    """The three compiled functions through which the loop calls one radio."""

    def __init__(self, kind: type[Radio]) -> None:
        self._radio, self.foreign = kind, not compiler.is_built_in(kind)
        self._constants = compiler.Constants(
            **{name: getattr(kind, name) for name in HANDLERS}, foreign=self.foreign
        )
        transmit, occur = (_transmit, _occur) if self.foreign else (kind.transmit, kind.occur)
        signatures = {transmit: state.TRANSMIT, occur: state.OCCUR, _attend: state.ATTEND}
        self.transmit, self.occur, self.attend = compiler.build_plugin(
            signatures, f"the {kind.__name__} radio", self._constants, checked=self.foreign
        )

    def at_source(self, error: Exception, world: World) -> PluginError:
        """Repeat the failed call as plain Python, which gives the traceback that compiled code lacks."""
        status = world.status[0]
        call, kind, subject = int(status.radio_call), int(status.radio_kind), int(status.radio_subject)
        if world.handle is not world:
            transmit, occur, attend = compiler.interpret((_transmit, _occur, _attend), self._constants)
            status.heard = 0
            try:
                if call == TRANSMITTING:
                    transmit(world, subject)
                else:
                    (occur if call == OCCURRING else attend)(world, kind, subject)
            except type(error) as repeated:
                error = repeated
            except Exception:  # the half-done first call left another fault; report the first
                pass
        name = {BOOTED: "start", CRASHED: "crash"}.get(kind, "alarm") if call == ATTENDING else HANDLERS[call]
        failure = blame(error, f"in the {self._radio.__name__} radio", getattr(self._radio, name).__code__)
        failure.__cause__ = error
        return failure


radio_handlers_of = cache(RadioHandlers)
