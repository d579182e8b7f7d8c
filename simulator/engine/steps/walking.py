"""A node's way through its steps: it begins one, hears its neighbours' values, and closes it.

A step without a timeout closes once every companion's value is in. A timed step never closes early for
being complete: a lucky node would run ahead of its neighbours, and miss their values from then on. It does
close early to catch up with a neighbour.
"""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.engine.consensus.packing import link_to
from simulator.engine.events import next_due, schedule, wake
from simulator.engine.jit.indexing import part
from simulator.engine.state import ITERATED, STEP_ASK, STEP_DUE, STEPPED, World
from simulator.engine.steps.parcels import all_parts, hold, let_go, new_parcel
from simulator.engine.steps.sending import answer, ask, offer, scatter_time, send_next, transmit
from simulator.engine.steps.state import (
    BEGIN,
    CLOSE,
    FRAME_HEARD,
    FRAME_SPENT,
    GATHER,
    GO_ON,
    RELINK,
    SEND_TIMER,
    STEP_TIMER,
    TRANSMIT,
    Steps,
    as_program,
)

LEAST_WAIT = 1e-3  # seconds before an ask, on a radio without delay
PATIENCE = 1.3  # each ask waits so much longer than the last
NEARLY_LEVEL = 2  # steps behind, up to which a new neighbour becomes a companion


def serve(world: World, steps: Steps, request: int, subject: int, order: int) -> None:
    """The loop's requests. `subject` is a frame, or the node whose timer is queue entry `order`."""
    if request == FRAME_SPENT:
        let_go(steps, world.frames[subject].parcel)
    elif request == SEND_TIMER:
        if steps.walkers[subject].send_timer == order:
            send_next(world, steps, subject)
    else:
        frame = world.frames[subject if request == FRAME_HEARD else 0]
        for place in range(world.status[0].heard if request == FRAME_HEARD else 1):
            if request == STEP_TIMER:
                node, is_over = subject, _wake_up(world, steps, subject, order)
            else:
                node, is_over = (
                    world.targets[world.heard[place]],
                    _hear(world, steps, frame, world.heard[place]),
                )
            if is_over:
                _take_step(world, steps, node)


def control(world: World, steps: Steps, now: float, request: int, node: int, link: int) -> float:
    """Python's requests. Returns the time of the loop's next event."""
    world.status[0].now, me, first = now, steps.walkers[node], world.nodes[node].first
    if request == BEGIN:
        for each in range(first, first + world.motes[node].links):
            let_go(steps, steps.partners[each].held)  # an earlier call's rows must not stand in
            steps.partners[each].held = NONE
        for place in range(_degree(world, steps, node) * int(me.number == 0)):
            steps.partners[link_to(world, node, place)].companion = True
    if request in (BEGIN, GO_ON):
        _go_on(world, steps, node)
    elif request == CLOSE:
        if me.open:
            _close(world, steps, node)
    elif request == GATHER:
        _gather(world, steps, node)
    elif request == TRANSMIT:
        transmit(world, steps, node)
    elif request == RELINK:
        _forget_partner(steps, node, link)
        if me.open and _is_over(me):
            _set_due(world, steps, node, 0.0)
    else:
        _forget(world, steps, node)
    return next_due(world)


def _degree(world: World, steps: Steps, node: int) -> int:
    """The loop's own count includes those that the node only listens to."""
    return world.nodes[node].degree if world.status[0].changing else steps.walkers[node].degree


def _go_on(world: World, steps: Steps, node: int) -> None:
    """Begin the node's next step, if it has one left."""
    me, common, now = steps.walkers[node], steps.common[0], world.status[0].now
    if me.done == me.steps:
        wake(world, ITERATED, node, me.number)
        return
    me.number += 1
    me.open, me.awaited, timed, degree = True, 0, me.timeout < math.inf, _degree(world, steps, node)
    common.busy_until = max(common.busy_until, now + (me.timeout if timed else 0.0))
    for place in range(0 if timed else degree):
        link = link_to(world, node, place)
        steps.partners[link].awaited = steps.partners[link].companion and not _is_settled(steps, me, link)
        me.awaited += steps.partners[link].awaited
    box, spread = steps.outboxes[node, me.number & 1], 0.0
    let_go(steps, box.parcel)
    box.parcel, box.unsent = NONE, 0
    if me.speaks:
        box.parcel = new_parcel(world, steps, node, degree)
        spread = scatter_time(steps, box.parcel)
        if timed and spread:
            spread = max(me.timeout - common.latency, 0.0) / 2
        # Each frame waits up to a gap after the last. Many take about half of that each.
        me.gap = spread / (
            steps.parcels[box.parcel].parts if timed else (steps.parcels[box.parcel].parts + 1) / 2
        )
        if me.latest <= me.number + int(not timed):  # else it is catching up, and no one needs this value
            offer(world, steps, node, me.number & 1, all_parts(steps, box.parcel), NONE)
    me.wait = max(spread + 2 * common.latency, LEAST_WAIT)
    # Even a step that is complete at once goes through the queue, so that one event takes one step.
    _set_due(world, steps, node, 0.0 if _is_over(me) else me.timeout if timed else me.wait)


def _is_settled(steps: Steps, me: Any, link: int) -> bool:
    """Whether the neighbour's value is in, or it has gone too far ahead to have it still."""
    cell = steps.inboxes[link, me.number & 1]
    return (cell.step == me.number and cell.missing == 0) or steps.partners[link].latest > me.number + 1


def _is_over(me: Any) -> bool:
    return me.latest > me.number if me.timeout < math.inf else me.awaited == 0


def _set_due(world: World, steps: Steps, node: int, delay: float) -> None:
    """A timer that is set to fire sooner is left alone, so most steps without a timeout queue none."""
    me = steps.walkers[node]
    me.due = world.status[0].now + delay
    if me.due < me.armed:
        me.armed, me.timer = me.due, schedule(world, delay, STEP_DUE, node, STEP_TIMER)


def _wake_up(world: World, steps: Steps, node: int, order: int) -> bool:
    """The node's timer fires. Returns whether that ends its step."""
    me, common, now = steps.walkers[node], steps.common[0], world.status[0].now
    if me.timer != order:
        return False
    early, me.armed = me.armed < me.due, math.inf
    if not me.open:
        return False
    if early:
        _set_due(world, steps, node, max(me.due - now, 0.0))
    elif _is_over(me):
        return True
    elif me.timeout == math.inf:
        ask(world, steps, node)
        me.wait = min(me.wait * PATIENCE, max(me.wait, common.longest_wait))
        _set_due(world, steps, node, me.wait * (0.5 + world.clock_rng.random() if common.frame_time else 1.0))
    elif me.wait and me.timeout <= common.latency:  # a frame that arrives at this very instant counts
        me.wait = 0.0
        _set_due(world, steps, node, 0.0)
    else:
        return True
    return False


def _hear(world: World, steps: Steps, frame: Any, link: int) -> bool:
    """A copy has crossed the link. Returns whether that ends its receiver's step."""
    if frame.kind == STEP_ASK:
        answer(world, steps, frame, link)
        return False
    node, back, entry = world.targets[link], world.back[link], world.entries[link]
    if entry == NONE or entry - world.nodes[node].first >= _degree(world, steps, node):
        return False
    me, partner, step = steps.walkers[node], steps.partners[back], steps.parcels[frame.parcel].step
    partner.latest, me.latest = max(partner.latest, step), max(me.latest, step)
    partner.behind &= step < me.number
    partner.companion |= step >= me.number - NEARLY_LEVEL
    if step > me.number or (step == me.number and me.open):
        cell = steps.inboxes[back, step & 1]
        if step > cell.step and not (me.open and cell.step == me.number):
            let_go(steps, cell.parcel)
            hold(steps, frame.parcel)
            cell.parcel, cell.step, cell.missing = frame.parcel, step, all_parts(steps, frame.parcel)
        if cell.parcel == frame.parcel:
            cell.missing &= ~(1 << int(frame.part))
    if partner.awaited and _is_settled(steps, me, back):
        partner.awaited = False
        me.awaited -= 1
    return me.open and _is_over(me)


def _take_step(world: World, steps: Steps, node: int) -> None:
    me = steps.walkers[node]
    _close(world, steps, node)
    if steps.programs[node] == 0:
        wake(world, STEPPED, node, me.number)
        return
    _gather(world, steps, node)
    program = as_program(steps.programs[node])
    program.apply(steps, node, program.boxes[node])
    _go_on(world, steps, node)


def _close(world: World, steps: Steps, node: int) -> None:
    """List the step's values in `steps.heard`."""
    me, first = steps.walkers[node], world.nodes[node].first
    me.open, me.heard, steps.common[0].closed_at = False, 0, world.status[0].now
    for place in range(_degree(world, steps, node)):
        link = link_to(world, node, place)
        partner, cell = steps.partners[link], steps.inboxes[link, me.number & 1]
        partner.awaited = False
        arrived = cell.step == me.number and cell.missing == 0 and cell.parcel != NONE
        if arrived:
            if steps.parcels[cell.parcel].width != me.width:
                raise ValueError(
                    "neighbours sent values of different lengths in one step. All nodes must call exchange "
                    "and iterate in the same order, with the same `steps` and vectors of the same length."
                )
            let_go(steps, partner.held)
            partner.held, cell.parcel = cell.parcel, NONE
        if arrived or (steps.common[0].remembers and partner.held != NONE):
            steps.heard[first + me.heard, 0], steps.heard[first + me.heard, 1] = (
                world.targets[link],
                partner.held,
            )
            me.heard += 1


def _gather(world: World, steps: Steps, node: int) -> None:
    """The rows that the node heard, and their Metropolis weights."""
    me, first = steps.walkers[node], world.nodes[node].first
    mine = steps.outboxes[node, me.number & 1].parcel
    degree = max(me.heard, _degree(world, steps, node) if mine == NONE else steps.parcels[mine].degree)
    for place in range(me.heard):
        parcel = steps.heard[first + place, 1]
        steps.weights[place] = 1 / (1 + max(degree, steps.parcels[parcel].degree))
        row, target = steps.rows[parcel], part(steps.theirs, place * me.width, me.width)
        for k in range(me.width):
            target[k] = row[k]


def _forget_partner(steps: Steps, node: int, link: int) -> None:
    """A neighbour that comes or goes may have restarted, so nothing known of its steps holds."""
    partner = steps.partners[link]
    steps.walkers[node].awaited -= partner.awaited
    let_go(steps, partner.held)
    partner.held, partner.latest, partner.companion, partner.awaited = NONE, 0, False, False
    for cell in steps.inboxes[link]:
        let_go(steps, cell.parcel)
        cell.parcel, cell.step = NONE, 0


def _forget(world: World, steps: Steps, node: int) -> None:
    """The node has crashed."""
    me, first = steps.walkers[node], world.nodes[node].first
    for link in range(first, first + world.motes[node].links):
        _forget_partner(steps, node, link)
    for box in steps.outboxes[node]:
        let_go(steps, box.parcel)
        box.parcel, box.unsent = NONE, 0
    me.open, me.number, me.latest, me.timer, me.send_timer, me.armed = False, 0, 0, 0, 0, math.inf
