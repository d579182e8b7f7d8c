"""Puts a node's parcels on air part by part, asks for those that it misses, and answers such asks.

On a shared channel each frame waits a random time, or nodes that step together would collide.
"""

from typing import Any

from simulator.base.arrays import NONE
from simulator.engine.events import schedule, wake
from simulator.engine.frames import HEADER_BYTES, ID_BYTES, ROUND_BYTES, new_frame
from simulator.engine.state import SENDING, STEP_ASK, STEP_DUE, STEP_VALUE, World
from simulator.engine.steps.parcels import all_parts, hold
from simulator.engine.steps.state import SEND_TIMER, Steps
from simulator.engine.tracing import take_values

DEGREE_BYTES, PART_BYTES = 2, 1
STEP_HEADER = HEADER_BYTES + ID_BYTES + ROUND_BYTES + DEGREE_BYTES + PART_BYTES  # at most


def offer(world: World, steps: Steps, node: int, cell: int, parts: int, link: int) -> None:
    """Send these parts of an outbox's parcel over one link, or with NONE to all."""
    me, box = steps.walkers[node], steps.outboxes[node, cell]
    box.link = link if box.unsent == 0 or box.link == link else NONE
    box.unsent |= parts
    if me.send_timer:
        return
    if me.gap == 0 and steps.parcels[box.parcel].width:
        transmit(world, steps, node)
    else:
        _send_later(world, steps, node)


def _send_later(world: World, steps: Steps, node: int) -> None:
    me = steps.walkers[node]
    delay = me.gap * world.clock_rng.random() if me.gap else 0.0
    me.send_timer = schedule(world, delay, STEP_DUE, node, SEND_TIMER)


def _next_outbox(steps: Steps, node: int) -> Any:
    """The older step's first: a neighbour is held up by it."""
    older = (steps.walkers[node].number + 1) & 1
    return steps.outboxes[node, older if steps.outboxes[node, older].unsent else 1 - older]


def send_next(world: World, steps: Steps, node: int) -> None:
    steps.walkers[node].send_timer = 0
    box = _next_outbox(steps, node)
    if box.unsent == 0:
        return
    if world.status[0].payloads and steps.parcels[box.parcel].width == 0:
        wake(world, SENDING, node, box.parcel)  # Python adds the value to the trace, and then transmits
    else:
        transmit(world, steps, node)


def transmit(world: World, steps: Steps, node: int) -> None:
    box, part = _next_outbox(steps, node), 0
    while not (box.unsent >> part) & 1:
        part += 1
    box.unsent &= box.unsent - 1
    parcel = steps.parcels[box.parcel]
    share = parcel.bytes * (part + 1) // parcel.parts - parcel.bytes * part // parcel.parts
    header = ROUND_BYTES + DEGREE_BYTES * int(parcel.width > 0) + PART_BYTES * int(parcel.parts > 1)
    index = new_frame(world, STEP_VALUE, node, box.link, header + share)
    world.frames[index].parcel, world.frames[index].part = box.parcel, part
    hold(steps, box.parcel)
    if world.status[0].payloads and parcel.width:
        start, stop = parcel.width * part // parcel.parts, parcel.width * (part + 1) // parcel.parts
        offset = take_values(world, stop - start)
        for k in range(start, stop):
            world.trace_values[offset + k - start] = steps.rows[box.parcel, k]
    world.transmit(world, index)
    if _next_outbox(steps, node).unsent:
        _send_later(world, steps, node)


def scatter_time(steps: Steps, parcel: int) -> float:
    """What the channel needs for this parcel from every node."""
    common = steps.common[0]
    return common.frame_time * steps.parcels[parcel].parts + common.byte_time * steps.parcels[parcel].bytes


def ask(world: World, steps: Steps, node: int) -> None:
    """Name the neighbours whose values are missing, as many as fit a frame, and the parts that are."""
    me, first, links = steps.walkers[node], world.nodes[node].first, world.motes[node].links
    size = 0
    start = int(world.clock_rng.random() * links) if me.awaited > 1 else 0  # so that all get their turn
    for place in range(links):
        link = first + (start + place) % links
        partner, cell = steps.partners[link], steps.inboxes[link, me.number & 1]
        begun = cell.step == me.number and cell.parcel != NONE
        entry = ID_BYTES + ((steps.parcels[cell.parcel].parts + 7) // 8 if begun else 0)
        partner.asked_step, partner.wanted = me.number, 0
        if (
            partner.awaited
            and not partner.behind
            and (size == 0 or size + entry <= steps.common[0].part_bytes)
        ):
            partner.wanted, size = cell.missing if begun else -1, size + entry
        partner.behind = False
    if size == 0:
        return
    index = new_frame(world, STEP_ASK, node, NONE, ROUND_BYTES + size)
    world.frames[index].step, world.frames[index].parcel = me.number, NONE
    world.transmit(world, index)


def answer(world: World, steps: Steps, frame: Any, link: int) -> None:
    """If the step is long past, a part of the present one tells the asker so."""
    node, asker = world.targets[link], steps.partners[link]
    number = steps.walkers[node].number
    steps.partners[world.back[link]].behind = frame.step < number
    if asker.wanted == 0 or asker.asked_step != frame.step or frame.step > number:
        return
    cell, wanted = (frame.step & 1, asker.wanted) if frame.step >= number - 1 else (number & 1, 1)
    parcel = steps.outboxes[node, cell].parcel
    if parcel != NONE and wanted & all_parts(steps, parcel):
        offer(world, steps, node, cell, wanted & all_parts(steps, parcel), world.back[link])
