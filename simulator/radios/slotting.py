"""Time-slotted channel hopping. Only slots with a sender are events; idle ones are counted by arithmetic.

A try BEGINS in its cell and ENDS, and with one addressee its ACK_ENDS. All frames of a slot begin before
any ends. Each step returns whether the message is done with.
"""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import ASLEEP, COLLISION, HALF_DUPLEX, NODE_DOWN, WEAK_LINK
from simulator.engine.account import spend
from simulator.engine.events import schedule
from simulator.engine.frames import is_broken
from simulator.engine.jit.indexing import part
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.plugins.radio import BYTE_TIME
from simulator.radios import medium, outbox
from simulator.radios.medium import NO_COLLISIONS, links_of, power_on, quality_of, steady_fate
from simulator.radios.outbox import (
    REFUSED,
    accept,
    close,
    fragment_size,
    is_last_fragment,
    next_fragment,
    note_ack,
    note_fate,
    note_on_air,
    refuse,
    settle,
)

SLOT, FRAME_OFFSET, WINDOW, ACK_DELAY, ACK_WINDOW = 10e-3, 2.12e-3, 2.2e-3, 1e-3, 0.4e-3
ACK_BYTES = 25
ACK_TIME = ACK_BYTES * BYTE_TIME
LEAST_EXPONENT, MOST_EXPONENT = 1, 5
FIRST_CHANNEL, CHANNELS = 11, 16
COMMON_SLOTS, COMMON_OFFSET = 31, 1  # Orchestra's slotframe for broadcasts
OWN_CELLS, MINIMAL, ORCHESTRA = range(3)

BEGINS, ENDS, ACK_ENDS = range(REFUSED + 1, REFUSED + 4)
# From MEASUREMENTS on, world.radio holds a trace's measurements on single channels, in time order.
hopping = named_state(
    **medium.KEYS,
    schedule=int,
    slots=int,
    counts_every_cell=bool,
    hops=int,
    sequence=(int, CHANNELS),
    measured=bool,
    next_measurement=int,
)
measurement = named_state(time=float, link=int, channel=int, quality=float)
MEASUREMENTS, MEASUREMENT_WORDS = len(hopping.zeros()), len(measurement.zeros())
_MOTE = {
    **outbox.FIELDS,
    "exponent": int,
    "slot_number": int,  # these two are those of the queue's present try
    "channel": int,
    "cell_slot": int,  # where it sends under `own-cells`, and listens under `orchestra`
    "cell_offset": int,
    "sent_in": int,  # the latest slot's number
    "took_in": int,
}
# Under `orchestra`, a second row for each node holds its queue of frames with one addressee.
mote = named_state(**_MOTE, energy=(float, CHANNELS), energy_in=(int, CHANNELS))
path = named_state(**medium.LINK, listened_to=bool)
measured_path = named_state(**medium.LINK, listened_to=bool, quality=(float, CHANNELS))


def _box(world: World, frame: Any) -> Any:
    apart = hopping(world.radio).schedule == ORCHESTRA and not frame.broadcast
    return mote(world.radio_nodes[frame.source + len(world.nodes) * apart])


def take_message(world: World, index: int) -> None:
    box = _box(world, world.frames[index])
    if accept(world, box, index):
        _await_cell(world, box, index, math.ceil(world.status[0].now / SLOT - 1e-3))
    _show_queue(world, box, world.frames[index].source)


def _show_queue(world: World, box: Any, node: int) -> None:
    if len(world.cues):
        world.cues[node].queued = box.waiting


def drop_queues(world: World, node: int) -> None:
    for row in range(node, len(world.radio_nodes), len(world.nodes)):
        box = mote(world.radio_nodes[row])
        box.doomed = box.waiting


def proceed(world: World, kind: int, index: int) -> bool:
    frame = world.frames[index]
    if kind == REFUSED:
        return refuse(world, frame)
    if kind == BEGINS:
        return _begin(world, _box(world, frame), index)
    if kind == ENDS:
        return _end(world, _box(world, frame), index)
    return _ack_ends(world, _box(world, frame), index)


def _await_cell(world: World, box: Any, index: int, earliest: int) -> None:
    """Wait for the first cell that suits the frame, from that slot on."""
    keys, frame = hopping(world.radio), world.frames[index]
    owner = frame.source if frame.broadcast or keys.schedule != ORCHESTRA else world.targets[frame.first]
    cell = mote(world.radio_nodes[owner])
    length, slot, offset = keys.slots, cell.cell_slot, cell.cell_offset
    if keys.schedule == ORCHESTRA and frame.broadcast:
        length, slot, offset = COMMON_SLOTS, 0, COMMON_OFFSET
    box.slot_number = number = earliest + (slot - earliest) % length
    if keys.schedule == OWN_CELLS:  # a slot's users beyond the channels take turns at sharing one
        offset += offset // keys.hops * (number // length)
    box.channel = _channel(world, number, offset)
    schedule(world, number * SLOT + FRAME_OFFSET - world.status[0].now, BEGINS, index)


def _channel(world: World, number: int, offset: int) -> int:
    """Counted from FIRST_CHANNEL."""
    keys = hopping(world.radio)
    return keys.sequence[(number + offset) % keys.hops]


def _listening_channel(world: World, node: int, number: int) -> int:
    """Under a shared schedule. NONE if the node sleeps in this slot."""
    keys, me = hopping(world.radio), mote(world.radio_nodes[node])
    if number % keys.slots == me.cell_slot:
        return _channel(world, number, me.cell_offset)
    if keys.schedule == ORCHESTRA and number % COMMON_SLOTS == 0:
        return _channel(world, number, COMMON_OFFSET)
    return NONE


def _begin(world: World, box: Any, index: int) -> bool:
    keys, frame, number = hopping(world.radio), world.frames[index], box.slot_number
    me, airtime = mote(world.radio_nodes[frame.source]), fragment_size(box) * BYTE_TIME
    if box.doomed:
        return _finish(world, box, index, NODE_DOWN)
    if me.sent_in == number:  # its other queue came first
        _await_cell(world, box, index, number + 1)
        return False
    me.sent_in = number
    would_listen = keys.schedule != OWN_CELLS and _listening_channel(world, frame.source, number) != NONE
    spend(world, frame.source, airtime, -WINDOW * would_listen)
    note_on_air(world, box, frame, NONE, FIRST_CHANNEL + box.channel)
    _catch_up_with_trace(world)
    for link in links_of(world, frame.source):
        receiver, power = mote(world.radio_nodes[world.targets[link]]), power_on(world, link)
        if keys.measured and _quality(world, link, box.channel) == 0:
            power = 0.0
        if receiver.energy_in[box.channel] != number:
            receiver.energy[box.channel], receiver.energy_in[box.channel] = 0.0, number
        receiver.energy[box.channel] += power
        path(world.radio_links[link]).arriving = power
    schedule(world, airtime, ENDS, index)
    return False


def _catch_up_with_trace(world: World) -> None:
    keys = hopping(world.radio)
    while keys.next_measurement < len(world.radio):
        row = measurement(part(world.radio, keys.next_measurement, MEASUREMENT_WORDS))
        if row.time > world.status[0].now:
            return
        measured_path(world.radio_links[row.link]).quality[row.channel] = row.quality
        keys.next_measurement += MEASUREMENT_WORDS


def _quality(world: World, link: int, channel: int) -> float:
    if hopping(world.radio).measured:
        return measured_path(world.radio_links[link]).quality[channel]
    return quality_of(world, link)


def _take_copy(world: World, box: Any, link: int) -> int:
    """The cause of its loss, or NONE. A slot that brings no frame costs what an idle one does."""
    keys, node, way = hopping(world.radio), world.targets[link], path(world.radio_links[link])
    receiver, number, airtime = mote(world.radio_nodes[node]), box.slot_number, fragment_size(box) * BYTE_TIME
    if world.motes[node].down:
        return NODE_DOWN
    if receiver.sent_in == number:
        return HALF_DUPLEX
    if not (
        way.listened_to
        if keys.schedule == OWN_CELLS
        else _listening_channel(world, node, number) == box.channel
    ):
        return ASLEEP
    interference = receiver.energy[box.channel] - way.arriving
    cause = steady_fate(world, way.arriving, _quality(world, link, box.channel), airtime, interference)
    if cause != NONE:
        return cause
    if receiver.took_in == number:
        return NONE if keys.collisions == NO_COLLISIONS else COLLISION
    receiver.took_in = number
    spend(world, node, 0.0, airtime - WINDOW / 2)
    return NONE


def _end(world: World, box: Any, index: int) -> bool:
    frame = world.frames[index]
    if frame.broadcast:
        for link in range(frame.first, frame.last):
            note_fate(world, link, _take_copy(world, box, link))
        return _fragment_done(world, box, index)
    cause = WEAK_LINK if is_broken(world, frame.first) else _take_copy(world, box, frame.first)
    if cause != NONE:
        spend(world, frame.source, 0.0, ACK_WINDOW)
        return _unanswered(world, box, index, cause)
    if is_last_fragment(box):
        settle(world, box, frame, NONE)
    spend(world, world.targets[frame.first], ACK_TIME, 0.0)
    spend(world, frame.source, 0.0, ACK_WINDOW / 2 + ACK_TIME)
    schedule(world, ACK_DELAY + ACK_TIME, ACK_ENDS, index)
    return False


def _ack_ends(world: World, box: Any, index: int) -> bool:
    frame = world.frames[index]
    back = world.back[frame.first]
    cause = steady_fate(world, power_on(world, back), _quality(world, back, box.channel), ACK_TIME, 0.0)
    note_ack(world, frame, ACK_BYTES, cause, FIRST_CHANNEL + box.channel)
    return _fragment_done(world, box, index) if cause == NONE else _unanswered(world, box, index, cause)


def _unanswered(world: World, box: Any, index: int, cause: int) -> bool:
    keys, skipped = hopping(world.radio), 0
    box.tries += 1
    if box.tries > keys.retries:
        return _finish(world, box, index, cause)
    if keys.schedule != OWN_CELLS:
        box.exponent = min(box.exponent + 1, MOST_EXPONENT)
        skipped = int(world.channel_rng.random() * (1 << box.exponent))
    _await_cell(
        world, box, index, box.slot_number + 1 + skipped * (1 if keys.counts_every_cell else keys.slots)
    )
    return False


def _fragment_done(world: World, box: Any, index: int) -> bool:
    box.exponent = LEAST_EXPONENT
    if not next_fragment(box):
        return _finish(world, box, index, NONE)
    _await_cell(world, box, index, box.slot_number + 1)
    return False


def _finish(world: World, box: Any, index: int, failure: int) -> bool:
    following = close(world, box, world.frames[index], failure)
    _show_queue(world, box, world.frames[index].source)
    if following == NONE:
        box.exponent = LEAST_EXPONENT
    else:
        _await_cell(world, box, following, box.slot_number + 1)
    return True
