"""Builds the compiled functions of a protocol, and traces their errors back to the user's source."""

from collections import namedtuple
from functools import cache
from typing import Any

from simulator.base.errors import PluginError, blame
from simulator.engine.consensus import adapter
from simulator.engine.jit import compiler
from simulator.engine.state import HANDLE, RECEIVE_FRAME, TAKE, Slice, World
from simulator.plugins.protocol import FRAME_PARTS, Collector, Protocol

HANDLERS = ("start", "tick", "packet", "timer", "gained", "lost")
_ADAPTERS = {adapter.handle_node: HANDLE, adapter.handle_frame: RECEIVE_FRAME}


class Handlers:
    """The two compiled functions through which the loop calls one protocol."""

    def __init__(self, protocol: type[Protocol]) -> None:
        self.protocol = protocol
        functions = {name: getattr(protocol, name) for name in HANDLERS}
        self.foreign = not compiler.is_built_in(protocol)
        self._constants = compiler.Constants(
            **functions,
            foreign=self.foreign,
            asks=protocol.timer is not Protocol.timer or protocol.stops_itself,
            collects=issubclass(protocol, Collector),
            told=getattr(protocol, "told", Collector.told),
            has_tick=protocol.has_tick(),
            settings=_settings_reader(tuple(protocol.number_keys())),
            **{name: getattr(protocol, name) for name in FRAME_PARTS},
        )
        subject = f"the {protocol.__name__} protocol"
        self.node, self.frame = compiler.build_plugin(_ADAPTERS, subject, self._constants)

    def at_source(self, error: Exception, world: World, piece: Slice) -> PluginError:
        """Repeat the failed call as plain Python, which gives the traceback that compiled code lacks."""
        status = world.status[0]
        request, node, subject = int(status.request), int(status.node), int(status.subject)
        if piece.handle is not piece:
            handle_node, handle_frame = compiler.interpret(_ADAPTERS, self._constants)
            try:
                if request == TAKE:
                    handle_frame(world, piece, subject, node)
                else:
                    handle_node(world, piece, request, node, subject)
            except type(error) as repeated:
                error = repeated
            except Exception:  # the half-done first call left another fault; report the first
                pass
        handler = self.protocol.packet if request == TAKE else self.protocol.speaker()
        failure = blame(error, f"in the {self.protocol.__name__} protocol", handler.__code__)
        failure.__cause__ = error
        return failure


handlers_of = cache(Handlers)


def _settings_reader(names: tuple[str, ...]) -> Any:
    """A function from the array of a protocol's keys to a named tuple; numba needs it spelt out."""
    arguments = ", ".join(f"values[{index}]" for index in range(len(names)))
    scope = {"Keys": namedtuple("Keys", names), "__name__": __name__}
    return eval(f"lambda values: Keys({arguments})" if names else "lambda values: None", scope)
