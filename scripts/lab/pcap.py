# SPDX-License-Identifier: GPL-2.0
"""Rewrite a capture of RoCE as a path with a smaller MTU would show it."""

import struct
from collections import Counter
from collections.abc import Iterator

_FILE_HEADER = 24
_RECORD = struct.Struct("=4I")
# Offsets in a frame of Ethernet, IPv4 without options, UDP and RoCE.
_IP, _UDP, _BTH, _PAYLOAD = 14, 34, 42, 54
_ICRC = bytes(4)
_FIRST, _MIDDLE, _LAST, _ONLY = 0, 1, 2, 4


def _sends(capture: bytes) -> Iterator[bytes]:
    at = _FILE_HEADER
    while at + _RECORD.size <= len(capture):
        size = _RECORD.unpack_from(capture, at)[2]
        frame = capture[at + _RECORD.size:at + _RECORD.size + size]
        at += _RECORD.size + size
        if (frame[_IP - 2:_IP] == b"\x08\x00" and frame[_IP + 9] == 17
                and frame[_UDP + 2:_UDP + 4] == (4791).to_bytes(2, "big")
                and frame[_BTH] in (_FIRST, _MIDDLE, _LAST, _ONLY)):
            yield frame


def _packet(model: bytes, opcode: int, psn: int, payload: bytes) -> bytes:
    pad = -len(payload) % 4
    frame = bytearray(model[:_PAYLOAD] + payload + bytes(pad) + _ICRC)
    struct.pack_into(">H", frame, _IP + 2, len(frame) - _IP)
    struct.pack_into(">H", frame, _UDP + 4, len(frame) - _UDP)
    struct.pack_into(">BB", frame, _BTH, opcode, pad << 4)
    struct.pack_into(">I", frame, _BTH + 8, psn)
    return _RECORD.pack(0, 0, len(frame), len(frame)) + frame


def with_mtu(capture: bytes, mtu: int) -> bytes:
    """Only the SENDs over IPv4 remain, and their checksums are void."""
    parts = [capture[:_FILE_HEADER]]
    psns: Counter[bytes] = Counter()
    seen: set[bytes] = set()
    for frame in _sends(capture):
        flow = frame[_IP + 16:_UDP] + frame[_BTH + 5:_BTH + 8]
        # With a new number, a retransmission would pass for more data.
        if (name := flow + frame[_BTH + 9:_BTH + 12]) in seen:
            continue
        seen.add(name)
        payload = frame[_PAYLOAD:-len(_ICRC) - (frame[_BTH + 1] >> 4 & 3)]
        for at in range(0, len(payload), mtu):
            first = frame[_BTH] in (_FIRST, _ONLY) and not at
            last = frame[_BTH] in (_LAST, _ONLY) and at + mtu >= len(payload)
            opcode = ((_MIDDLE, _LAST), (_FIRST, _ONLY))[first][last]
            parts.append(_packet(frame, opcode, psns[flow],
                                 payload[at:at + mtu]))
            psns[flow] += 1
    return b"".join(parts)
