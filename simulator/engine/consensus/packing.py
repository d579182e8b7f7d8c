"""Where things lie in a protocol's frame.

The rounds rule's rows come first, then the shared rows and each neighbour's. Further rows hold single
numbers: the shared notes, each neighbour's and, if neighbours can change, the links that they are for.
"""

from typing import Any

from simulator.base.arrays import NONE
from simulator.engine.state import Slice, World


def rows_for(world: World, piece: Slice, header: int, degree: int) -> int:
    info = piece.info[0]
    if not info.elaborate:
        return header + info.frame_rows
    rows = header + info.frame_rows + info.addressed_rows * degree
    numbers = info.frame_notes + (info.addressed_notes + world.status[0].changing) * degree
    return max(rows, 1) if numbers == 0 else rows + (numbers - 1) // piece.payload.shape[1] + 1


def first_note(piece: Slice, start: int, degree: int) -> int:
    """As an index into `piece.cells`, for a frame whose shared rows begin at `start`."""
    info = piece.info[0]
    return (start + info.frame_rows + info.addressed_rows * degree) * piece.payload.shape[1]


def first_link(piece: Slice, start: int, degree: int) -> int:
    info = piece.info[0]
    return first_note(piece, start, degree) + info.frame_notes + info.addressed_notes * degree


def place_in_frame(world: World, piece: Slice, frame: Any, link: int) -> int:
    """The receiver's index among the sender's neighbours when the frame was sent, or NONE."""
    if not world.status[0].changing:
        return link - world.nodes[frame.source].first
    links = first_link(piece, frame.offset + frame.header_rows, frame.degree)
    for place in range(frame.degree):
        if piece.cells[links + place] == link:
            return place
    return NONE


def link_to(world: World, node: int, neighbour: int) -> int:
    place = world.nodes[node].first + neighbour
    return world.neighbours[place] if world.status[0].changing else place
