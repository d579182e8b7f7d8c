"""A trace as IEEE 802.15.4 frames in a pcap file. The headers are real, and the payload is filler."""

import struct
from collections.abc import Iterator

from simulator.trace.query import Trace

NANOSECOND_MAGIC, WITHOUT_CHECKSUM = 0xA1B23C4D, 230
PAN, EVERYONE, MOST_SHORT = 0x0001, 0xFFFF, 0xFFFE
DATA, ACK, WANTS_ACK, SAME_PAN = 0x0001, 0x0002, 0x0020, 0x0040
SHORT_SOURCE, SHORT_TARGET, LONG_SOURCE, LONG_TARGET = 0x8000, 0x0800, 0xC000, 0x0C00
FULL_FRAME, UNSEEN, ACK_TIME = (
    133,
    8,
    352e-6,
)  # of a frame's bytes, the capture lacks the PHY's and the checksum
NOT_A_KNOWN_PROTOCOL = 0x3F  # as the payload's first byte, it keeps Wireshark from guessing at one


def as_pcap(trace: Trace) -> Iterator[bytes]:
    """One record for each frame on air. Ids that are all whole numbers serve as addresses; else rows do."""
    numeric = all(
        name.isascii() and name.isdigit() and len(name) < 19 and str(int(name)) == name for name in trace.ids
    )
    address = {name: int(name) if numeric else row for row, name in enumerate(trace.ids)}
    long, radio = max(address.values()) >= MOST_SHORT, trace.about("radio")
    aired = {"air", "ack"} if radio["shares_medium"] else {"send"}
    if (chosen := trace.chosen("event") or frozenset(trace.recorded.events)) and not aired & chosen:
        aired = {"send"}
    yield struct.pack("<IHHiIII", NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, WITHOUT_CHECKSUM)
    for batch in trace.where(event=aired).batches(["time", "event", "message", "source", "target", "bytes"]):
        records = bytearray()
        for time, event, message, source, target, size in zip(*batch.to_pydict().values(), strict=True):
            if event == "ack":
                records += _record(time - ACK_TIME, struct.pack("<HB", ACK, message % 256))
                continue
            header = _header(message, address[source], address.get(target), long, radio["acks"])
            header += struct.pack(">BI", NOT_A_KNOWN_PROTOCOL, message % 2**32)
            for start in range(0, size, FULL_FRAME):
                records += _record(time, header.ljust(min(size - start, FULL_FRAME) - UNSEEN, b"\0"))
        yield bytes(records)


def _header(message: int, source: int, target: int | None, long: bool, acks: bool) -> bytes:
    long_target = long and target is not None
    control = DATA | SAME_PAN | WANTS_ACK * (acks and target is not None)
    control |= (LONG_SOURCE if long else SHORT_SOURCE) | (LONG_TARGET if long_target else SHORT_TARGET)
    form = "<HBH" + "HQ"[long_target] + "HQ"[long]
    return struct.pack(form, control, message % 256, PAN, EVERYONE if target is None else target, source)


def _record(time: float, frame: bytes) -> bytes:
    seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
    return struct.pack("<IIII", seconds % 2**32, nanoseconds, len(frame), len(frame)) + frame
