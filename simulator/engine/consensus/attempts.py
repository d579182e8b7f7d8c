"""Starts a phase of extremes again when the network changes, since an extreme cannot be taken back.

Frames carry the number of their sender's *attempt*. A node that notices a change begins the next one from
its own input. Whoever hears a higher attempt joins it in the same way, and frames of a lower one are stale.
"""

from simulator.engine.consensus.adapter import copy
from simulator.engine.consensus.stopping import EVERY_ROUND
from simulator.engine.jit.indexing import part
from simulator.engine.jit.inlining import rare
from simulator.engine.state import BY_ROUNDS, START, Slice, World

ATTEMPT_BYTES = 1
MOST_ATTEMPTS = 20  # so that a phase still ends among nodes that never stop moving


def is_spoilt(world: World, piece: Slice, node: int) -> bool:
    """Whether a change of neighbours matters: one that spoke in this attempt is gone, or one came late."""
    member, me, speakers = piece.members[node], world.nodes[node], 0
    member.relinked = False
    for heard in part(piece.hearing, me.first, me.degree):
        speakers += heard.round_number > 0
    return member.attempt < MOST_ATTEMPTS and (speakers < member.speakers or member.round_number > 1)


@rare
def begin_attempt(world: World, piece: Slice, node: int, attempt: int) -> None:
    member, me = piece.members[node], world.nodes[node]
    member.attempt, member.speakers, member.timer = attempt, 0, 0
    piece.state[node][:] = 0.0
    piece.notes[node][:] = 0.0
    for entry in range(me.first, me.first + me.degree):
        piece.link_state[entry][:] = 0.0
        piece.link_notes[entry][:] = 0.0
        if piece.hearing[entry].round_number == EVERY_ROUND:  # it has finished, and will not join
            member.speakers += 1
        else:
            piece.hearing[entry].round_number = 0
    result = piece.scratch[0]  # a node that only serves the others has its result already
    copy(piece.values[node], result)
    copy(piece.inputs[node], piece.values[node])
    piece.handle_node(world, piece, START, node, 0)
    copy(result, piece.values[node])
    member.round_number = piece.info[0].stop == BY_ROUNDS


def note_speaker(piece: Slice, node: int, entry: int) -> None:
    if piece.hearing[entry].round_number == 0:
        piece.hearing[entry].round_number = 1
        piece.members[node].speakers += 1
