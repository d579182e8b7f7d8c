"""Low-power listening, as in ContikiMAC: a sender repeats its frame until each receiver has woken for it.

Neither idle checks nor single repeats are events. A strobe is one stretch of power on the air, and each
receiver's next check follows by arithmetic. Each step returns whether the message is done with.
"""

import math
from typing import Any

from simulator.base.arrays import NONE
from simulator.base.events import ASLEEP, CHANNEL_BUSY, COLLISION, HALF_DUPLEX, NODE_DOWN, WEAK_LINK
from simulator.engine.account import spend
from simulator.engine.events import schedule
from simulator.engine.frames import is_broken
from simulator.engine.jit.named import named_state
from simulator.engine.state import World
from simulator.plugins.radio import BYTE_TIME, PHY_BYTES
from simulator.radios import medium, outbox
from simulator.radios.medium import (
    ACK_BYTES,
    NO_COLLISIONS,
    TURNAROUND,
    links_of,
    power_on,
    quality_of,
    steady_fate,
    wire,
)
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
    settle_copy,
)

SAMPLE = 0.32e-3  # seconds for which one look at the channel keeps the radio on
CHECK_TIME, ASSESSMENT_TIME = 2 * SAMPLE, 6 * SAMPLE
GAP, OVERRUN, LONGEST_LISTEN = 0.397e-3, 2.44e-3, 12.5e-3
SHORTEST_FRAME = PHY_BYTES + 43  # or it could fall between the two samples of a check
MOST_EXPONENT, BUSY_PER_TRY = 4, 6
ACK_TIME = ACK_BYTES * BYTE_TIME

# A broadcast's copy on the frame's k-th link ends with the event COPY_ENDS + k.
ASSESSES, BEGINS, ADDRESSED_COPY_ENDS, ACK_ENDS, ENDS, COPY_ENDS = range(REFUSED + 1, REFUSED + 7)
cycling = named_state(**medium.KEYS, busy=float, wake=float, check=float)
sleeper = named_state(
    **outbox.FIELDS,
    first_check=float,
    energy=float,  # the power of all strobes that reach it now
    woke_at=float,  # the latest check that found one
    took_at=float,  # ... and the latest that brought a frame
    deaf_until=float,  # the end of its own latest strobe, or infinite during it
    began=float,
    repeats=int,  # of the fragment, that it has sent or is sure to send in this strobe
    busy_tries=int,
    cause=int,  # why the latest try went unanswered
)


def take_message(world: World, index: int) -> None:
    me = sleeper(world.radio_nodes[world.frames[index].source])
    if accept(world, me, index):
        _serve(world, me, index)


def drop_queue(world: World, node: int) -> None:
    me = sleeper(world.radio_nodes[node])
    me.doomed = me.waiting


def proceed(world: World, kind: int, index: int) -> bool:
    frame = world.frames[index]
    me = sleeper(world.radio_nodes[frame.source])
    if kind >= COPY_ENDS:
        link = frame.first + kind - COPY_ENDS
        _note_copy(world, me, frame, link, _take_copy(world, me, link))
    elif kind == REFUSED:
        return refuse(world, frame)
    elif kind == ASSESSES:
        return _assess(world, me, index)
    elif kind == BEGINS:
        _begin(world, me, index)
    elif kind == ADDRESSED_COPY_ENDS:
        _addressed_copy_ends(world, me, index)
    elif kind == ACK_ENDS:
        _ack_ends(world, me, index)
    else:
        return _end(world, me, index)
    return False


def _airtime(me: Any) -> float:
    return max(fragment_size(me), SHORTEST_FRAME) * BYTE_TIME


def _most_repeats(world: World, me: Any) -> int:
    """Enough to pass the strobe limit, and for a whole copy to follow every check."""
    check, spacing = cycling(world.radio).check, _airtime(me) + GAP
    return max(math.ceil((check + OVERRUN) / spacing), math.ceil(check / spacing) + 1)


def _check_after(world: World, node: int, time: float) -> float:
    first, check = (
        sleeper(world.radio_nodes[node]).first_check,
        cycling(world.radio).check / world.motes[node].rate,
    )
    return first + math.ceil((time - first) / check) * check


def _repeats_until_heard(world: World, me: Any, link: int) -> int:
    """Up to the first whole copy after the receiver's check, and with it."""
    wait = _check_after(world, world.targets[link], me.began) - me.began
    return min(math.ceil(wait / (_airtime(me) + GAP)) + 1, _most_repeats(world, me))


def _end_of(me: Any, repeats: int) -> float:
    return me.began + repeats * (_airtime(me) + GAP) - GAP


def _wakes(world: World, link: int) -> bool:
    return wire(world.radio_links[link]).arriving >= cycling(world.radio).wake


def _serve(world: World, me: Any, index: int) -> None:
    me.busy_tries = 0
    schedule(world, 0.0, ASSESSES, index)


def _back_off(world: World, me: Any, index: int) -> None:
    checks = (1 << min(me.busy_tries + me.tries, MOST_EXPONENT)) - 1
    schedule(world, world.channel_rng.random() * checks * cycling(world.radio).check, ASSESSES, index)


def _assess(world: World, me: Any, index: int) -> bool:
    keys, node = cycling(world.radio), world.frames[index].source
    if me.doomed:
        return _finish(world, me, index, NODE_DOWN)
    if me.energy < keys.busy:
        spend(world, node, 0.0, ASSESSMENT_TIME)
        me.deaf_until = math.inf
        schedule(world, TURNAROUND, BEGINS, index)
        return False
    spend(world, node, 0.0, SAMPLE)  # the first sample tells
    me.busy_tries += 1
    me.tries += me.busy_tries % BUSY_PER_TRY == 0
    if me.tries > keys.retries:
        return _finish(world, me, index, CHANNEL_BUSY)
    _back_off(world, me, index)
    return False


def _begin(world: World, me: Any, index: int) -> None:
    frame, now = world.frames[index], world.status[0].now
    me.began, me.repeats = now, 0
    for link in links_of(world, frame.source):
        wire(world.radio_links[link]).arriving = power = power_on(world, link)
        sleeper(world.radio_nodes[world.targets[link]]).energy += power
    if not frame.broadcast:
        _strobe(world, me, frame, _repeats_until_heard(world, me, frame.first))
        schedule(world, _end_of(me, me.repeats) - now, ADDRESSED_COPY_ENDS, index)
        return
    me.settled = is_last_fragment(me)  # from here on, one copy at a time
    _strobe_to_limit(world, me, index)
    for link in range(frame.first, frame.last):
        if _wakes(world, link):
            wait = _end_of(me, _repeats_until_heard(world, me, link)) - now
            schedule(world, wait, COPY_ENDS + link - frame.first, index)
        else:
            _note_copy(world, me, frame, link, ASLEEP)


def _strobe(world: World, me: Any, frame: Any, repeats: int) -> None:
    """Go on up to so many. The gaps are charged as sending, and the node skips its own checks."""
    if repeats > me.repeats:
        seconds = (repeats - me.repeats) * (_airtime(me) + GAP)
        spend(world, frame.source, seconds, -seconds * CHECK_TIME / cycling(world.radio).check)
        note_on_air(world, me, frame, repeats - me.repeats, NONE)
        me.repeats = repeats


def _strobe_to_limit(world: World, me: Any, index: int) -> None:
    _strobe(world, me, world.frames[index], _most_repeats(world, me))
    schedule(world, max(_end_of(me, me.repeats) + GAP - world.status[0].now, 0.0), ENDS, index)


def _note_copy(world: World, me: Any, frame: Any, link: int, cause: int) -> None:
    note_fate(world, link, cause)
    if is_last_fragment(me):
        settle_copy(world, frame, link, NONE)


def _wake_up(world: World, me: Any, link: int, seconds: float) -> None:
    """Charge the receiver for staying on after its check, once however many strobes it found."""
    node = world.targets[link]
    receiver, check = sleeper(world.radio_nodes[node]), _check_after(world, node, me.began)
    if receiver.woke_at != check and not world.motes[node].down:
        receiver.woke_at = check
        spend(world, node, 0.0, seconds)


def _was_sending(world: World, me: Any, link: int) -> bool:
    node = world.targets[link]
    return sleeper(world.radio_nodes[node]).deaf_until > _check_after(world, node, me.began)


def _listening_time(world: World, me: Any, link: int) -> float:
    until = _end_of(me, _repeats_until_heard(world, me, link))
    return max(until - _check_after(world, world.targets[link], me.began), 0.0)


def _take_copy(world: World, me: Any, link: int) -> int:
    """The receiver's one try, at the copy that ends now. Returns the cause of its loss, or NONE."""
    node, power = world.targets[link], wire(world.radio_links[link]).arriving
    receiver, check = sleeper(world.radio_nodes[node]), _check_after(world, node, me.began)
    if me.doomed or world.motes[node].down:
        return NODE_DOWN
    if not _wakes(world, link):
        return ASLEEP
    if _was_sending(world, me, link):
        return HALF_DUPLEX
    cause = steady_fate(world, power, quality_of(world, link), _airtime(me), receiver.energy - power)
    if cause == NONE and receiver.took_at == check and cycling(world.radio).collisions != NO_COLLISIONS:
        cause = COLLISION
    if cause == NONE:
        receiver.took_at = check
    _wake_up(world, me, link, LONGEST_LISTEN if cause == COLLISION else _listening_time(world, me, link))
    return cause


def _addressed_copy_ends(world: World, me: Any, index: int) -> None:
    frame = world.frames[index]
    me.cause = _take_copy(world, me, frame.first)
    if me.cause == NONE and is_broken(world, frame.first):
        me.cause = WEAK_LINK
    if me.cause != NONE:
        _strobe_to_limit(world, me, index)
        return
    if is_last_fragment(me):
        settle(world, me, frame, NONE)
    spend(world, world.targets[frame.first], ACK_TIME, TURNAROUND)
    schedule(world, TURNAROUND + ACK_TIME, ACK_ENDS, index)


def _ack_ends(world: World, me: Any, index: int) -> None:
    frame = world.frames[index]
    back = world.back[frame.first]
    me.cause = steady_fate(world, power_on(world, back), quality_of(world, back), ACK_TIME, me.energy)
    note_ack(world, frame, ACK_BYTES, me.cause, NONE)
    if me.cause == NONE:
        schedule(world, 0.0, ENDS, index)
    else:
        _strobe_to_limit(world, me, index)


def _end(world: World, me: Any, index: int) -> bool:
    frame, now = world.frames[index], world.status[0].now
    me.deaf_until = now
    for link in links_of(world, frame.source):
        receiver = sleeper(world.radio_nodes[world.targets[link]])
        receiver.energy = max(receiver.energy - wire(world.radio_links[link]).arriving, 0.0)
        overheard = not frame.first <= link < frame.last and _wakes(world, link)
        if (
            overheard
            and _check_after(world, world.targets[link], me.began) < now
            and not _was_sending(world, me, link)
        ):
            _wake_up(world, me, link, _listening_time(world, me, link))
    if frame.broadcast or me.cause == NONE:
        if not next_fragment(me):
            return _finish(world, me, index, NONE)
        _serve(world, me, index)
        return False
    me.tries += 1
    if me.tries > cycling(world.radio).retries:
        return _finish(world, me, index, me.cause)
    _back_off(world, me, index)
    return False


def _finish(world: World, me: Any, index: int, failure: int) -> bool:
    following = close(world, me, world.frames[index], failure)
    if following != NONE:
        _serve(world, me, following)
    return True
