"""What every MAC does with messages: it queues them, cuts them into fragments, and settles each copy once.

A node serves the first message of its queue, and every event names that message. A `box` is a record
that has the FIELDS.
"""

from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import ACK, AIR, QUEUE_FULL
from simulator.engine.events import schedule
from simulator.engine.frames import count_dropped, count_sent, hear
from simulator.engine.state import RADIO, World
from simulator.engine.tracing import trace_frame
from simulator.plugins.radio import FRAME_OVERHEAD, FRAME_PAYLOAD
from simulator.radios.medium import air, wire

FRAGMENT_HEADER, FULL_SIZE = 5, FRAME_PAYLOAD + FRAME_OVERHEAD
REFUSED = RADIO  # each MAC numbers its other events after this
FIELDS: dict[str, type] = {
    "waiting": int,  # messages, with the one that is being served
    "newest": int,
    "doomed": int,  # so many of the first were queued before a crash
    "left": int,  # the message's bytes from the present fragment on
    "tries": int,  # that this fragment has used up
    "settled": bool,
}


def accept(world: World, box: Any, index: int) -> bool:
    """Count a new message, and queue or refuse it. Returns whether to serve it at once."""
    frame = world.frames[index]
    if frame.bytes <= FRAME_PAYLOAD:
        frame.bytes += FRAME_OVERHEAD
    else:
        fragments = -(-frame.bytes // (FRAME_PAYLOAD - FRAGMENT_HEADER))
        frame.bytes += (FRAME_OVERHEAD + FRAGMENT_HEADER) * fragments
    count_sent(world, frame)
    if box.waiting >= air(world.radio).queue:
        schedule(world, 0.0, REFUSED, index)
        return False
    if box.waiting:
        world.frames[box.newest].behind = index
    else:
        _open(world, box, frame)
    box.newest = index
    box.waiting += 1
    return box.waiting == 1


def _open(world: World, box: Any, frame: Any) -> None:
    box.left, box.tries, box.settled = frame.bytes, 0, False
    for link in range(frame.first, frame.last if frame.broadcast else frame.first):
        wire(world.radio_links[link]).fate = NONE


def refuse(world: World, frame: Any) -> bool:
    for link in range(frame.first, frame.last):
        count_dropped(world, frame, link, QUEUE_FULL)
    return True


def fragment_size(box: Any) -> int:
    return min(box.left, FULL_SIZE)


def is_last_fragment(box: Any) -> bool:
    return box.left <= FULL_SIZE


def next_fragment(box: Any) -> bool:
    """Whether there is one."""
    box.left, box.tries = box.left - fragment_size(box), 0
    return box.left > 0


def note_fate(world: World, link: int, cause: int) -> None:
    """A message that is not acknowledged is lost with the first of its fragments."""
    if wire(world.radio_links[link]).fate == NONE:
        wire(world.radio_links[link]).fate = cause


def settle_copy(world: World, frame: Any, link: int, failure: int) -> None:
    fate = wire(world.radio_links[link]).fate if frame.broadcast else NONE
    if fate == failure == NONE:
        hear(world, link)
    else:
        count_dropped(world, frame, link, failure if fate == NONE else fate)


def settle(world: World, box: Any, frame: Any, failure: int) -> None:
    """Each copy, but only once: a receiver ignores the repeats that a lost acknowledgement brings."""
    if not box.settled:
        box.settled = True
        for link in range(frame.first, frame.last):
            settle_copy(world, frame, link, failure)


def close(world: World, box: Any, frame: Any, failure: int) -> int:
    """Be done with the message. Returns the next one to serve, or NONE."""
    settle(world, box, frame, failure)
    box.waiting, box.doomed = box.waiting - 1, max(box.doomed - 1, 0)
    if box.waiting == 0:
        return NONE
    _open(world, box, world.frames[frame.behind])
    return frame.behind


def note_on_air(world: World, box: Any, frame: Any, strobes: int, channel: int) -> None:
    """The present fragment goes out: once, or so many times in a row. NONE stands for what does not apply."""
    air(world.radio).frames_sent += max(strobes, 1)
    if world.status[0].tracing:
        row = trace_frame(world, AIR, frame, NONE if frame.broadcast else frame.first, NONE)
        row.bytes, row.strobes, row.channel = fragment_size(box), strobes, channel
        row.fragment = (frame.bytes - box.left) // FULL_SIZE % 2**15


def note_ack(world: World, frame: Any, size: int, cause: int, channel: int) -> None:
    """The addressee's acknowledgement has ended, and was lost for this cause unless it is NONE."""
    air(world.radio).acks_sent += 1
    if world.status[0].tracing:
        row = trace_frame(world, ACK, frame, world.back[frame.first], cause)
        row.source, row.bytes, row.channel = world.targets[frame.first], size, channel
