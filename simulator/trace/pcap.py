"""A trace as IEEE 802.15.4 frames in a pcap file. The headers are real, and the payload is filler."""

import heapq
import math
import struct
from collections.abc import Iterator
from itertools import count
from typing import Any

from simulator.plugins.radio import BYTE_TIME
from simulator.radios.outbox import FULL_SIZE
from simulator.radios.shared_air import addresses
from simulator.radios.strobing import GAP, SHORTEST_FRAME
from simulator.trace.query import Trace

NANOSECOND_MAGIC, WITHOUT_CHECKSUM, WITH_TAP = 0xA1B23C4D, 230, 283
PAN, EVERYONE, MOST_SHORT = 0x0001, 0xFFFF, 0xFFFE
DATA, ACK, WANTS_ACK, SAME_PAN = 0x0001, 0x0002, 0x0020, 0x0040
SHORT_SOURCE, SHORT_TARGET, LONG_SOURCE, LONG_TARGET = 0x8000, 0x0800, 0xC000, 0x0C00
UNSEEN = 8  # of a frame's bytes, the capture lacks the PHY's and the checksum
NOT_A_KNOWN_PROTOCOL = 0x3F  # as the payload's first byte, it keeps Wireshark from guessing at one
TAP_CHECKSUM, TAP_CHANNEL, TAP_SLOT = 0, 3, 7
LONGEST_ACK = 1e-3  # seconds by which a record may precede its row
_COLUMNS = ("time", "event", "message", "source", "target", "bytes", "fragment", "strobes", "slot", "channel")


def as_pcap(trace: Trace) -> Iterator[bytes]:
    """One record for each frame on air, in time order."""
    aired = {"air", "ack"} if trace.about("radio")["shares_medium"] else {"send"}
    if (chosen := trace.chosen("event") or frozenset(trace.recorded.events)) and not aired & chosen:
        aired = {"send"}
    columns = [name for name in _COLUMNS if name in trace.columns]
    hops = "channel" in columns and "air" in aired
    yield struct.pack("<IHHiIII", NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, WITH_TAP if hops else WITHOUT_CHECKSUM)
    framer, order = _Framer(trace), count()
    coming: list[tuple[float, int, bytes]] = []  # a strobe's repeats are interleaved with later rows

    def records(until: float) -> Iterator[bytes]:
        while coming and coming[0][0] < until:
            time, _, frame = heapq.heappop(coming)
            seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
            yield struct.pack("<IIII", seconds % 2**32, nanoseconds, len(frame), len(frame)) + frame

    for batch in trace.where(event=aired).batches(columns):
        done = bytearray()
        for row in batch.to_pylist():
            done += b"".join(records(row["time"] - LONGEST_ACK))
            for time, frame in framer.frames(row):
                heapq.heappush(coming, (time, next(order), _tap(row) + frame if hops else frame))
        yield bytes(done)
    yield b"".join(records(math.inf))


class _Framer:
    """Makes the frames of each row in turn."""

    def __init__(self, trace: Trace) -> None:
        self._address = dict(zip(trace.ids, addresses(trace.ids), strict=True))
        self._long, self._acks = max(self._address.values()) >= MOST_SHORT, trace.about("radio")["acks"]
        self._counts = dict.fromkeys(trace.ids, 0)
        self._latest: dict[tuple[str, str | None], tuple[tuple[int, int], int]] = {}

    def frames(self, row: dict[str, Any]) -> Iterator[tuple[float, bytes]]:
        time, size = row["time"], row["bytes"]
        if row["event"] == "ack":
            sequence = self._latest.get((row["target"], row["source"]), (None, 0))[1]
            yield time - size * BYTE_TIME, struct.pack("<HB", ACK, sequence)
            return
        if row.get("strobes"):
            size = max(size, SHORTEST_FRAME)
        for start in range(0, size, FULL_SIZE):
            header = self._header(row, self._sequence(row, row.get("fragment") or start // FULL_SIZE))
            frame = header.ljust(min(size - start, FULL_SIZE) - UNSEEN, b"\0")
            for repeat in range(row.get("strobes") or 1):
                yield time + repeat * (size * BYTE_TIME + GAP), frame

    def _sequence(self, row: dict[str, Any], fragment: int) -> int:
        """Each sender counts its fragments. A further try of one keeps its number."""
        source, key, piece = row["source"], (row["source"], row["target"]), (row["message"], fragment)
        if key not in self._latest or self._latest[key][0] != piece:
            self._latest[key] = piece, self._counts[source] % 256
            self._counts[source] += 1
        return self._latest[key][1]

    def _header(self, row: dict[str, Any], sequence: int) -> bytes:
        addressed = row["target"] is not None
        target = self._address[row["target"]] if addressed else EVERYONE
        long_target = self._long and addressed
        control = DATA | SAME_PAN | WANTS_ACK * (self._acks and addressed)
        control |= (LONG_SOURCE if self._long else SHORT_SOURCE) | (
            LONG_TARGET if long_target else SHORT_TARGET
        )
        form = "<HBH" + "HQ"[long_target] + "HQ"[self._long]
        header = struct.pack(form, control, sequence, PAN, target, self._address[row["source"]])
        return header + struct.pack(">BI", NOT_A_KNOWN_PROTOCOL, row["message"] % 2**32)


def _tap(row: dict[str, Any]) -> bytes:
    """The IEEE 802.15.4 TAP header, whose fields are a type, a length and a value padded to four bytes."""
    fields = struct.pack("<HHB3x", TAP_CHECKSUM, 1, 0) + struct.pack(
        "<HHHBx", TAP_CHANNEL, 3, row["channel"], 0
    )
    fields += struct.pack("<HHQ", TAP_SLOT, 8, row["slot"])
    return struct.pack("<BBH", 0, 0, 4 + len(fields)) + fields
